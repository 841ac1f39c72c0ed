#include <arrow/array/concatenate.h>
#include <arrow/ipc/reader.h>
#include <arrow/memory_pool.h>

#include "io/arrow_bridge.hpp"
#include "io/decoders.hpp"

namespace wiremill::io {
namespace {

/// The columns of a stored batch share one buffer, which is as large as all that were left out.
Batch copy_of(const arrow::RecordBatch& batch) {
  arrow::ArrayVector columns;
  for (const auto& column : batch.columns())
    columns.push_back(check(arrow::Concatenate({column}, arrow::system_memory_pool())));
  return arrow::RecordBatch::Make(batch.schema(), batch.num_rows(), columns);
}

}  // namespace

Decoders open_ipc_decoders(const StoredFile& file) {
  const auto first = check(arrow::ipc::RecordBatchFileReader::Open(file));
  const auto make = [=](const std::vector<int>& fields, std::int64_t batch_rows) -> PartDecoder {
    const bool is_narrowed = std::ssize(fields) < first->schema()->num_fields();
    auto options = arrow::ipc::IpcReadOptions::Defaults();
    options.use_threads = false;
    options.memory_pool = arrow::system_memory_pool();
    if (is_narrowed) options.included_fields = fields;
    const auto reader = check(arrow::ipc::RecordBatchFileReader::Open(file, options));
    return [=](std::size_t part) -> NextBatch {
      const Batch whole = check(reader->ReadRecordBatch(static_cast<int>(part)));
      check(whole->ValidateFull());
      return [=, next = std::int64_t{0}]() mutable -> Batch {
        if (next >= whole->num_rows()) return nullptr;
        const Batch slice = whole->Slice(std::exchange(next, next + batch_rows), batch_rows);
        return is_narrowed ? copy_of(*slice) : slice;
      };
    };
  };
  return {.schema = first->schema(),
          .parts = static_cast<std::size_t>(first->num_record_batches()),
          .make = make};
}

}  // namespace wiremill::io
