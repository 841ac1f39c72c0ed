#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "command.hpp"
#include "preview.hpp"
#include "wiremill/io.hpp"

namespace wiremill::cli {

/// Where a command's table goes, as -o and --format say.
class Output {
 public:
  /// Throws UsageError.
  Output(const CommonOptions& options, Delivery delivery);

  /// Throws UsageError if writing the table or the stats would replace one of these files.
  void protect(const Context& context, const std::vector<std::string>& inputs) const;

  /// Throws UsageError if the table or the stats go to this further output, unless it is empty.
  void keep_apart_from(const std::string& path) const;

  [[nodiscard]] bool streams_to_terminal() const;

  /// A terminal gets a preview, unless a format was asked for.
  [[nodiscard]] std::unique_ptr<TableSink> open(const Context& context, const Schema& schema,
                                                const Preview& preview) const;

 private:
  Delivery delivery_;
  std::string path_;
  std::string stats_path_;
  std::optional<TableFormat> format_;  ///< Absent for the preview.
};

}  // namespace wiremill::cli
