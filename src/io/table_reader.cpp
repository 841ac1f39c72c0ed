#include <arrow/c/bridge.h>
#include <arrow/compute/cast.h>
#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <parquet/arrow/reader.h>
#include <unistd.h>

#include <cerrno>
#include <functional>
#include <utility>

#include "core/text.hpp"
#include "io/arrow_bridge.hpp"
#include "wiremill/arrow.hpp"
#include "wiremill/error.hpp"
#include "wiremill/io.hpp"

namespace wiremill {
namespace {

using io::check;
using Batch = std::shared_ptr<arrow::RecordBatch>;

/// The type that import_table takes such a column as; null if there is none.
std::shared_ptr<arrow::DataType> readable_type(std::shared_ptr<arrow::DataType> type) {
  if (type->id() == arrow::Type::DICTIONARY)
    type = static_cast<const arrow::DictionaryType&>(*type).value_type();
  if (arrow::is_integer(*type) || type->id() == arrow::Type::FLOAT || type->id() == arrow::Type::DOUBLE)
    return type;
  if (type->id() == arrow::Type::TIMESTAMP)
    return arrow::timestamp(arrow::TimeUnit::NANO,
                            static_cast<const arrow::TimestampType&>(*type).timezone());
  return arrow::is_nested(*type) ? nullptr : arrow::utf8();
}

/// A Parquet or Arrow IPC file.
class ColumnarFile final : public TableSource {
 public:
  ColumnarFile(const std::filesystem::path& path, bool parquet) : name_(path.string()) {
    if (access(path.c_str(), R_OK) != 0) throw IoError(name_ + ": cannot read", errno);
    naming_the_file([&] {
      const auto file = check(arrow::io::ReadableFile::Open(name_));
      const std::shared_ptr<arrow::Schema> stored = parquet ? open_parquet(file) : open_ipc(file);
      schema_ = imported(*check(arrow::RecordBatch::MakeEmpty(stored))).schema();
    });
  }

  [[nodiscard]] const Schema& schema() const override { return schema_; }
  [[nodiscard]] std::uint64_t row_number(std::size_t row) const override { return rows_before_ + row + 1; }

  std::optional<Table> next() override {
    std::optional<Table> table;
    naming_the_file([&] {
      Batch batch = read_();
      while (batch && batch->num_rows() == 0) batch = read_();
      if (batch) table = imported(*batch);
    });
    rows_before_ += std::exchange(latest_rows_, table ? table->rows() : 0);
    return table;
  }

 private:
  using File = std::shared_ptr<arrow::io::RandomAccessFile>;

  std::shared_ptr<arrow::Schema> open_parquet(const File& file) {
    const std::shared_ptr<parquet::arrow::FileReader> reader =
        check(parquet::arrow::OpenFile(file, arrow::system_memory_pool()));
    const std::shared_ptr<arrow::RecordBatchReader> batches = check(reader->GetRecordBatchReader());
    read_ = [reader, batches] { return check(batches->Next()); };
    return batches->schema();
  }

  std::shared_ptr<arrow::Schema> open_ipc(const File& file) {
    const auto reader = check(arrow::ipc::RecordBatchFileReader::Open(file));
    read_ = [reader, next = 0]() mutable {
      return next < reader->num_record_batches() ? check(reader->ReadRecordBatch(next++)) : nullptr;
    };
    return reader->schema();
  }

  static Table imported(const arrow::RecordBatch& batch) {
    check(batch.ValidateFull());
    arrow::FieldVector fields;
    arrow::ArrayVector columns;
    for (int index = 0; index < batch.num_columns(); ++index) {
      const auto type = readable_type(batch.column(index)->type());
      if (!type) throw Error("the column '" + batch.column_name(index) + "' holds lists or structures");
      fields.push_back(arrow::field(batch.column_name(index), type));
      columns.push_back(check(arrow::compute::Cast(*batch.column(index), type)));
    }
    ArrowArray array{};
    ArrowSchema schema{};
    check(arrow::ExportRecordBatch(
        *arrow::RecordBatch::Make(arrow::schema(fields), batch.num_rows(), columns), &array, &schema));
    const std::unique_ptr<ArrowSchema, void (*)(ArrowSchema*)> owner(&schema, schema.release);
    return import_table(schema, &array);
  }

  void naming_the_file(const std::function<void()>& read) const {
    try {
      read();
    } catch (const Error& error) {
      throw FormatError(name_ + ": " + error.what());
    }
  }

  std::string name_;
  Schema schema_;
  std::function<Batch()> read_;
  std::uint64_t rows_before_ = 0;
  std::size_t latest_rows_ = 0;
};

}  // namespace

std::unique_ptr<TableSource> open_table_reader(const std::filesystem::path& path, const KnownName& is_known) {
  const std::string ending = lower_case(path.extension().string());
  if (ending != ".parquet" && ending != ".arrow") return open_text_table(path, is_known);
  return std::make_unique<ColumnarFile>(path, ending == ".parquet");
}

}  // namespace wiremill
