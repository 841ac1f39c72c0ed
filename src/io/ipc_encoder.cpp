#include <arrow/ipc/writer.h>

#include <utility>

#include "io/arrow_bridge.hpp"
#include "io/encoders.hpp"

namespace wiremill::io {
namespace {

/// Not compressed, so that readers can map the file and use it in place.
class IpcEncoder final : public TableSink {
 public:
  IpcEncoder(Context context, const Schema& schema, const std::filesystem::path& path)
      : context_(std::move(context)),
        schema_(to_arrow(schema)),
        output_(std::make_shared<ArrowOutput>(path)),
        writer_(check(arrow::ipc::MakeFileWriter(output_, schema_))) {}

  void write(const Table& table) override {
    check(writer_->WriteRecordBatch(*to_arrow(context_, table, schema_)));
    output_->raise_failure();
  }

  void finish() override {
    check(writer_->Close());
    output_->commit();
  }

 private:
  Context context_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<ArrowOutput> output_;
  std::shared_ptr<arrow::ipc::RecordBatchWriter> writer_;
};

}  // namespace

std::unique_ptr<TableSink> open_ipc_encoder(const Context& context, const Schema& schema,
                                            const std::filesystem::path& path) {
  return std::make_unique<IpcEncoder>(context, schema, path);
}

}  // namespace wiremill::io
