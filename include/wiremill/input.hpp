// Whatever a user names as the input of an operation on tables.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "wiremill/capture.hpp"
#include "wiremill/flow.hpp"
#include "wiremill/text_table.hpp"

namespace wiremill {

struct InputOptions {
  /// A capture stands for its flow table, made with these options.
  FlowOptions flows;
  /// It stands for a table of its packets instead. Of `flows`, only the filter and open_tunnels then apply.
  bool packets = false;
  KnownName is_known;
  /// Opens a Parquet or Arrow file, as open_table_reader does. Without it, they are refused.
  std::function<std::unique_ptr<TableSource>(const std::filesystem::path&)> open_columnar;
  /// Text without a header, such as 0,5, is then one column and not two.
  bool has_decimal_comma = false;
  /// The caller has named all that it reads, so a key that comes late in JSON Lines is no error.
  bool has_named_columns = false;
};

/// Tables, or the flows or packets of captures.
class Input : public TableSource {
 public:
  enum class Kind : std::uint8_t { table, flows, packets };
  /// A pipe, which includes standard input, and an interface may never end.
  enum class Origin : std::uint8_t { stored, pipe, interface };

  [[nodiscard]] virtual Kind kind() const = 0;
  [[nodiscard]] virtual Origin origin() const = 0;

  /// For messages: the file that the latest batch came from, or nothing.
  [[nodiscard]] virtual std::string name() const = 0;

  /// `paths` is known at once, and the rest when next() has returned nothing. Not while next() runs.
  [[nodiscard]] virtual CaptureReport report() const = 0;

  /// Safe on any thread.
  [[nodiscard]] virtual Progress progress() const = 0;

  /// Ends an interface or a pipe: next() goes on until what has arrived is delivered. Safe on any
  /// thread and in a signal handler.
  virtual void stop() = 0;
};

/// Captures are told from tables by their first bytes. Several captures are merged by time; several tables
/// follow each other, and need the columns that are read. Throws UsageError, IoError or FormatError. Once
/// `cancel` is requested, this and next() throw Cancelled soon.
std::unique_ptr<Input> open_input(const Context& context, const std::vector<CaptureInput>& inputs,
                                  const InputOptions& options = {}, const std::stop_token& cancel = {});

/// A source in the caller's hands, as a stored table.
std::unique_ptr<Input> as_input(std::unique_ptr<TableSource> source);

}  // namespace wiremill
