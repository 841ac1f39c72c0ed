#include <fmt/format.h>

#include <future>
#include <utility>

#include "core/text.hpp"
#include "core/types.hpp"
#include "io/encoders.hpp"
#include "wiremill/error.hpp"

namespace wiremill {
namespace {

std::optional<TableFormat> format_named(std::string_view name) {
  const std::string lower = lower_case(name);
  if (lower == "parquet") return TableFormat::parquet;
  if (lower == "arrow") return TableFormat::arrow;
  if (lower == "csv") return TableFormat::csv;
  if (lower == "jsonl") return TableFormat::jsonl;
  return std::nullopt;
}

/// Encodes each batch while the caller computes the next.
class BackgroundSink final : public TableSink {
 public:
  BackgroundSink(std::unique_ptr<TableSink> encoder, Schema schema)
      : encoder_(std::move(encoder)), schema_(std::move(schema)) {}

  void write(const Table& table) override {
    require_on_host(table);
    if (table.schema() != schema_)
      throw UsageError("a batch does not have the schema that the writer was opened with");
    wait();
    pending_ = std::async(std::launch::async, [this, table] { encoder_->write(table); });
  }

  void finish() override {
    wait();
    encoder_->finish();
  }

 private:
  /// A shared future keeps its exception, so a file with a missing batch can never be finished.
  void wait() const {
    if (pending_.valid()) pending_.get();
  }

  std::unique_ptr<TableSink> encoder_;
  Schema schema_;
  std::shared_future<void> pending_;
};

std::unique_ptr<TableSink> open_encoder(const Context& context, const Schema& schema,
                                        const std::filesystem::path& path, TableFormat format,
                                        Visibility visibility) {
  if (format == TableFormat::parquet) return io::open_parquet_encoder(context, schema, path);
  if (format == TableFormat::arrow) return io::open_ipc_encoder(context, schema, path);
  return io::open_text_encoder(context, schema, path, format, visibility);
}

}  // namespace

TableFormat parse_table_format(std::string_view name) {
  if (const auto format = format_named(name)) return *format;
  throw UsageError(fmt::format("unknown format '{}': use parquet, arrow, csv or jsonl", name));
}

TableFormat table_format_of(const std::filesystem::path& path) {
  const std::string ending = path.extension().string();
  if (const auto format = format_named(std::string_view(ending).substr(ending.empty() ? 0 : 1)))
    return *format;
  throw UsageError(fmt::format("{}: the name must end in .parquet, .arrow, .csv or .jsonl", path.string()));
}

std::unique_ptr<TableSink> open_table_writer(const Context& context, const Schema& schema,
                                             const std::filesystem::path& path, TableFormat format,
                                             Visibility visibility) {
  return std::make_unique<BackgroundSink>(open_encoder(context, schema, path, format, visibility), schema);
}

}  // namespace wiremill
