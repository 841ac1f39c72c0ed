#include <arrow/memory_pool.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/metadata.h>

#include "io/arrow_bridge.hpp"
#include "io/decoders.hpp"

namespace wiremill::io {
namespace {

using Reader = std::shared_ptr<parquet::arrow::FileReader>;

/// Without `metadata`, it is read from the file.
Reader open_reader(const StoredFile& file, const std::shared_ptr<parquet::FileMetaData>& metadata) {
  // Column chunks are read in steps, since one may be larger than memory.
  parquet::ReaderProperties properties(arrow::system_memory_pool());
  properties.enable_buffered_stream();
  properties.set_buffer_size(64 << 10);
  parquet::ArrowReaderProperties arrow_properties;
  arrow_properties.set_pre_buffer(false);
  parquet::arrow::FileReaderBuilder builder;
  check(builder.Open(file, properties, metadata));
  return check(builder.memory_pool(arrow::system_memory_pool())->properties(arrow_properties)->Build());
}

/// Small row groups share a part.
std::vector<std::vector<int>> row_groups_of_parts(const parquet::FileMetaData& metadata) {
  constexpr std::int64_t shared_rows = 1 << 17;
  std::vector<std::vector<int>> parts;
  std::int64_t rows = 0;
  for (int group = 0; group < metadata.num_row_groups(); ++group) {
    const std::int64_t own = metadata.RowGroup(group)->num_rows();
    if (own <= 0) continue;
    if (parts.empty() || own > shared_rows - rows) {
      parts.emplace_back();
      rows = 0;
    }
    parts.back().push_back(group);
    rows += own;
  }
  return parts;
}

}  // namespace

Decoders open_parquet_decoders(const StoredFile& file) {
  const Reader first = open_reader(file, nullptr);
  const std::shared_ptr<parquet::FileMetaData> metadata = first->parquet_reader()->metadata();
  const auto parts = std::make_shared<const std::vector<std::vector<int>>>(row_groups_of_parts(*metadata));
  Decoders decoders{.parts = parts->size()};
  check(first->GetSchema(&decoders.schema));
  decoders.make = [=](const std::vector<int>& fields, std::int64_t batch_rows) -> PartDecoder {
    const Reader reader = open_reader(file, metadata);
    reader->set_batch_size(batch_rows);
    std::vector<int> leaves;
    leaves.reserve(fields.size());
    for (const int field : fields) leaves.push_back(reader->manifest().schema_fields[field].column_index);
    return [=](std::size_t part) -> NextBatch {
      const std::shared_ptr<arrow::RecordBatchReader> batches =
          check(reader->GetRecordBatchReader((*parts)[part], leaves));
      return [batches] { return check(batches->Next()); };
    };
  };
  return decoders;
}

}  // namespace wiremill::io
