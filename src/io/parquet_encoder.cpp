#include <arrow/array.h>
#include <arrow/ipc/writer.h>
#include <arrow/memory_pool.h>
#include <arrow/util/base64.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

#include <algorithm>
#include <utility>

#include "core/resources.hpp"
#include "io/arrow_bridge.hpp"
#include "io/encoders.hpp"

namespace wiremill::io {
namespace {

/// A row group is buffered, compressed, until it has at least this many rows.
constexpr std::int64_t row_group_rows = std::int64_t{1} << 17;
constexpr std::int64_t page_rows = 8000;

std::shared_ptr<parquet::WriterProperties> properties_for(const Schema& schema) {
  parquet::WriterProperties::Builder builder;
  // Arrow's own allocator keeps hundreds of megabytes when many threads share buffers.
  builder.memory_pool(arrow::system_memory_pool());
  // Encoding rivals all other work. zstd would take half as long again, and dictionaries cost more time than
  // they save the compressor.
  builder.compression(parquet::Compression::SNAPPY)->disable_dictionary();
  builder.write_batch_size(page_rows)->max_rows_per_page(page_rows)->disable_write_page_index();
  builder.set_size_statistics_level(parquet::SizeStatisticsLevel::None);
  for (const Field& field : schema) {
    if (field.type == Type::label) builder.enable_dictionary(field.name);
    // The extremes of a real-valued feature are slow to find, and alike in every row group.
    if (field.type == Type::float64) builder.disable_statistics(field.name);
  }
  return builder.build();
}

/// Parquet has no list of a fixed size. Arrow's readers restore the type from a schema under this key.
std::shared_ptr<const arrow::KeyValueMetadata> metadata_for(const Schema& schema,
                                                            const arrow::Schema& exported) {
  if (std::ranges::all_of(schema, [](const Field& field) { return field.list_size == 0; })) return nullptr;
  const auto serialized = check(arrow::ipc::SerializeSchema(exported));
  return arrow::key_value_metadata({"ARROW:schema"}, {arrow::util::base64_encode(serialized->ToString())});
}

/// Drives Parquet's column writers itself, so that they run on the context's threads and not on Arrow's.
class ParquetEncoder final : public TableSink {
 public:
  ParquetEncoder(Context context, const Schema& schema, const std::filesystem::path& path)
      : context_(std::move(context)),
        schema_(to_arrow(schema)),
        output_(std::make_shared<ArrowOutput>(path)) {
    const auto properties = properties_for(schema);
    std::shared_ptr<parquet::SchemaDescriptor> descriptor;
    check(parquet::arrow::ToParquetSchema(schema_.get(), *properties, *arrow_properties_, &descriptor));
    writer_ = parquet::ParquetFileWriter::Open(
        output_, std::static_pointer_cast<parquet::schema::GroupNode>(descriptor->schema_root()), properties,
        metadata_for(schema, *schema_));
  }

  ~ParquetEncoder() override { output_->abandon(); }

  void write(const Table& table) override {
    const auto batch = to_arrow(context_, table, schema_);
    if (group_ == nullptr) group_ = writer_->AppendBufferedRowGroup();
    context_.resources().pool.for_each(table.schema().size(), [&](std::size_t column, unsigned) {
      write_column(*group_->column(static_cast<int>(column)), *batch->column(static_cast<int>(column)),
                   table.column(column), table.schema()[column]);
    });
    if (group_->num_rows() >= row_group_rows) std::exchange(group_, nullptr)->Close();
    output_->raise_failure();
  }

  void finish() override {
    writer_->Close();
    output_->commit();
  }

 private:
  void write_column(parquet::ColumnWriter& writer, const arrow::Array& array, const Column& column,
                    const Field& field) const {
    parquet::ArrowWriteContext scratch(arrow::system_memory_pool(), arrow_properties_.get());
    if (field.list_size != 0) {
      const arrow::Array& items = *static_cast<const arrow::FixedSizeListArray&>(array).values();
      const std::vector<std::int16_t> present(items.length(), 1);
      std::vector<std::int16_t> continues = present;
      for (std::size_t at = 0; at < continues.size(); at += field.list_size) continues[at] = 0;
      check(writer.WriteArrow(present.data(), continues.data(), items.length(), items, &scratch, false));
      return;
    }
    std::vector<std::int16_t> levels(field.nullable ? array.length() : 0);
    for (std::size_t row = 0; row < levels.size(); ++row) levels[row] = column.has_value(row) ? 1 : 0;
    check(writer.WriteArrow(field.nullable ? levels.data() : nullptr, nullptr, array.length(), array,
                            &scratch, field.nullable));
  }

  Context context_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<ArrowOutput> output_;
  std::shared_ptr<parquet::ArrowWriterProperties> arrow_properties_ =
      parquet::default_arrow_writer_properties();
  std::unique_ptr<parquet::ParquetFileWriter> writer_;
  parquet::RowGroupWriter* group_ = nullptr;
};

}  // namespace

std::unique_ptr<TableSink> open_parquet_encoder(const Context& context, const Schema& schema,
                                                const std::filesystem::path& path) {
  return std::make_unique<ParquetEncoder>(context, schema, path);
}

}  // namespace wiremill::io
