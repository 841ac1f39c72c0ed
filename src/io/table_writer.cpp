#include <future>
#include <utility>

#include "core/types.hpp"
#include "io/encoders.hpp"

namespace wiremill {
namespace {

/// Encodes each batch while the caller computes the next.
class BackgroundSink final : public TableSink {
 public:
  BackgroundSink(std::unique_ptr<TableSink> encoder, Schema schema)
      : encoder_(std::move(encoder)), schema_(std::move(schema)) {}

  void write(const Table& table) override {
    require_writable(table, schema_);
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
  return open_text_writer(context, schema, path, format, visibility);
}

}  // namespace

std::unique_ptr<TableSink> open_table_writer(const Context& context, const Schema& schema,
                                             const std::filesystem::path& path, TableFormat format,
                                             Visibility visibility) {
  return std::make_unique<BackgroundSink>(open_encoder(context, schema, path, format, visibility), schema);
}

}  // namespace wiremill
