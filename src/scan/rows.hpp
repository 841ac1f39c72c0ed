#pragma once

#include <memory>
#include <string>
#include <vector>

#include "scan/round.hpp"
#include "wiremill/matcher.hpp"
#include "wiremill/table.hpp"

namespace wiremill::scanning {

enum class RowKind : u8 { match, match_in_traffic, count };

std::shared_ptr<const Schema> schema_of(RowKind kind);

/// Collects rows into tables of a bounded size.
class RowBuilder {
 public:
  RowBuilder(RowKind kind, std::shared_ptr<const Schema> schema, const PatternList& patterns);

  /// Of the rows that follow.
  void set_path(std::string_view path);

  /// `number` is the offset or the count.
  void add(u64 number, u32 pattern, const std::optional<Origin>& origin = std::nullopt);

  std::vector<Table> finish();

 private:
  struct Columns;

  void close_table();

  RowKind kind_;
  std::shared_ptr<const Schema> schema_;
  const PatternList& patterns_;
  std::string path_;
  std::shared_ptr<Columns> columns_;
  std::vector<Table> tables_;
};

}  // namespace wiremill::scanning
