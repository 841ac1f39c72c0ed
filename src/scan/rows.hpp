#pragma once

#include <memory>
#include <span>

#include "core/memory.hpp"
#include "scan/inputs.hpp"
#include "scan/round.hpp"
#include "wiremill/matcher.hpp"
#include "wiremill/table.hpp"

namespace wiremill::scanning {

enum class RowKind : u8 { match, match_in_traffic, count };

struct Row {
  /// The offset or the count.
  u64 number;
  u32 pattern;
  u32 input;
};

/// Turns rows into tables. Safe on any thread.
class TableMaker {
 public:
  TableMaker(RowKind kind, const PatternList& patterns, std::span<const Input> inputs, MemoryPool& memory);

  [[nodiscard]] RowKind kind() const { return kind_; }
  [[nodiscard]] const Schema& schema() const { return *schema_; }

  /// Keeps a table to some megabytes, however long its paths and labels are.
  [[nodiscard]] std::size_t most_rows() const { return most_rows_; }

  /// For matches in traffic, each row has an origin.
  [[nodiscard]] Table make(std::span<const Row> rows, std::span<const Origin> origins = {}) const;

 private:
  [[nodiscard]] std::string_view path_of(std::size_t input) const {
    return {paths_.data() + path_ends_[input], paths_.data() + path_ends_[input + 1]};
  }

  RowKind kind_;
  std::shared_ptr<const Schema> schema_;
  const PatternList& patterns_;
  MemoryPool& memory_;
  /// As UTF-8, one after the other.
  std::string paths_;
  std::vector<std::size_t> path_ends_{0};
  std::size_t most_rows_;
};

}  // namespace wiremill::scanning
