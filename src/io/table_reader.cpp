#include <arrow/array/array_base.h>
#include <arrow/compute/cast.h>
#include <arrow/io/file.h>
#include <arrow/memory_pool.h>
#include <parquet/exception.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <functional>
#include <utility>

#include "core/narrowing.hpp"
#include "core/opened_file.hpp"
#include "core/resources.hpp"
#include "input/table_input.hpp"
#include "io/arrow_bridge.hpp"
#include "io/column_types.hpp"
#include "io/decoders.hpp"
#include "wiremill/error.hpp"
#include "wiremill/io.hpp"

namespace wiremill {
namespace {

using io::check;

constexpr std::size_t max_batch_rows = std::size_t{1} << 20;
constexpr std::size_t max_batch_cells = std::size_t{8} << 20;
/// About this many cells are decoded ahead, on all threads together.
constexpr std::size_t max_waiting_cells = std::size_t{64} << 20;

arrow::Type::type stored_id(const arrow::DataType& type) {
  if (type.id() != arrow::Type::DICTIONARY) return type.storage_id();
  return static_cast<const arrow::DictionaryType&>(type).value_type()->id();
}

bool holds_bytes(const arrow::DataType& type) {
  const arrow::Type::type id = stored_id(type);
  return arrow::is_binary(id) || id == arrow::Type::BINARY_VIEW || id == arrow::Type::FIXED_SIZE_BINARY;
}

/// Decimals become text, because Arrow's cast misses the nearest double and rounds large integers. So do
/// bytes, here where a failure can name the column.
Table table_of(io::Batch batch, OtherTypes other_types) {
  for (int index = 0; index < batch->num_columns(); ++index) {
    const std::shared_ptr<arrow::Array> column = batch->column(index);
    if (!arrow::is_decimal(stored_id(*column->type())) && !holds_bytes(*column->type())) continue;
    check(column->ValidateFull());
    const std::string name = batch->column_name(index);
    const auto text = arrow::compute::Cast(*column, arrow::utf8());
    if (!text.ok())
      throw Error("the column '" + name + "' cannot be read as text: " + text.status().message());
    batch = check(batch->SetColumn(index, arrow::field(name, arrow::utf8()), *text));
  }
  return io::to_table(*batch, other_types);
}

/// A Parquet or Arrow IPC file. Consecutive parts of it are decoded side by side, each in a lane.
class ColumnarFile final : public TableSource {
 public:
  ColumnarFile(Context context, const std::filesystem::path& path, const KnownName& is_known,
               OtherTypes other_types)
      : context_(std::move(context)), name_(path.string()), other_types_(other_types) {
    if (access(path.c_str(), R_OK) != 0) throw IoError(name_ + ": cannot read", errno);
    naming_the_file([&] {
      const auto file = check(arrow::io::ReadableFile::Open(name_, arrow::system_memory_pool()));
      decoders_ =
          ending_of(path) == ".parquet" ? io::open_parquet_decoders(file) : io::open_ipc_decoders(file);
      choose_fields(is_known);
    });
  }

  [[nodiscard]] const Schema& schema() const override { return schema_; }
  [[nodiscard]] std::uint64_t row_number(std::size_t row) const override { return rows_before_ + row + 1; }

  void narrow(std::span<const std::size_t> columns) override {
    fields_ = narrowed(fields_, columns);
    schema_ = narrowed(schema_, columns);
  }

  std::optional<Table> next() override {
    while (current_ == lanes_.size() || lanes_[current_].waiting.empty()) {
      if (current_ < lanes_.size() && !lanes_[current_].next) {
        ++current_;
      } else if (current_ < lanes_.size() || next_part_ < decoders_.parts) {
        naming_the_file([&] { decode_ahead(); });
      } else {
        return std::nullopt;
      }
    }
    Table table = std::move(lanes_[current_].waiting.front());
    lanes_[current_].waiting.pop_front();
    rows_before_ += std::exchange(latest_rows_, table.rows());
    return table;
  }

 private:
  struct Lane {
    io::PartDecoder decoder;
    /// Absent once the part is decoded.
    io::NextBatch next;
    std::deque<Table> waiting;
  };

  void choose_fields(const KnownName& is_known) {
    arrow::FieldVector readable;
    for (int index = 0; index < decoders_.schema->num_fields(); ++index) {
      const auto& field = decoders_.schema->field(index);
      const bool is_needed = other_types_ == OtherTypes::spelled || (is_known && is_known(field->name()));
      if (!is_needed && holds_bytes(*field->type())) continue;
      if (const auto type = io::readable_type(field->type(), other_types_)) {
        fields_.push_back(index);
        readable.push_back(
            field->WithType(arrow::is_decimal(stored_id(*field->type())) ? arrow::utf8() : type));
      } else if (is_needed) {
        throw Error("the column '" + field->name() + "' holds lists or structures");
      }
    }
    if (fields_.empty()) throw Error("the table has no column that can be read");
    schema_ =
        io::to_table(*check(arrow::RecordBatch::MakeEmpty(arrow::schema(readable))), other_types_).schema();
  }

  /// Starts the next parts if all lanes are done, and otherwise goes on with the current one.
  void decode_ahead() {
    if (current_ < lanes_.size()) {
      fill(lanes_[current_]);
      return;
    }
    const std::size_t batch_rows =
        std::clamp<std::size_t>(max_batch_cells / fields_.size(), 1, max_batch_rows);
    lanes_.resize(std::min({std::size_t{context_.threads()}, decoders_.parts - next_part_,
                            larger<std::size_t>(max_waiting_cells / (batch_rows * fields_.size()), 1)}));
    context_.resources().pool.for_each(lanes_.size(), [&](std::size_t index, unsigned) {
      Lane& lane = lanes_[index];
      if (!lane.decoder) lane.decoder = decoders_.make(fields_, static_cast<std::int64_t>(batch_rows));
      lane.next = lane.decoder(next_part_ + index);
      fill(lane);
    });
    next_part_ += lanes_.size();
    current_ = 0;
  }

  void fill(Lane& lane) const {
    for (std::size_t cells = 0; lane.next && cells < max_waiting_cells / lanes_.size();) {
      const io::Batch batch = lane.next();
      if (!batch) {
        lane.next = nullptr;
      } else if (batch->num_rows() != 0) {
        cells += lane.waiting.emplace_back(table_of(batch, other_types_)).rows() * fields_.size();
      }
    }
  }

  void naming_the_file(const std::function<void()>& read) const {
    try {
      read();
    } catch (const Error& error) {
      throw FormatError(name_ + ": " + error.what());
    } catch (const parquet::ParquetException& error) {
      throw FormatError(name_ + ": " + error.what());
    }
  }

  Context context_;
  std::string name_;
  OtherTypes other_types_;
  io::Decoders decoders_;
  Schema schema_;
  /// Where each column of the schema is in the file.
  std::vector<int> fields_;
  std::vector<Lane> lanes_;
  std::size_t current_ = 0;
  std::size_t next_part_ = 0;
  std::uint64_t rows_before_ = 0;
  std::size_t latest_rows_ = 0;
};

}  // namespace

std::unique_ptr<TableSource> open_table_reader(const Context& context, const std::filesystem::path& path,
                                               const KnownName& is_known, OtherTypes other_types) {
  if (!input::is_columnar(path)) return open_text_table(context, path, is_known);
  return std::make_unique<ColumnarFile>(context, path, is_known, other_types);
}

}  // namespace wiremill
