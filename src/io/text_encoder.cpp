#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <string>
#include <utility>
#include <vector>

#include "core/output_file.hpp"
#include "core/portable.hpp"
#include "core/resources.hpp"
#include "core/text.hpp"
#include "io/encoders.hpp"

namespace wiremill::io {
namespace {

std::string csv_cell(std::string_view text) {
  if (text.find_first_of(",\"\r\n") == std::string_view::npos) return std::string(text);
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string json_escaped(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const bool special = c == '"' || c == '\\' || static_cast<u8>(c) < ' ';
    escaped += special ? fmt::format("\\u{:04x}", static_cast<int>(c)) : std::string(1, c);
  }
  return escaped;
}

class TextEncoder final : public TableSink {
 public:
  TextEncoder(Context context, const Schema& schema, const std::filesystem::path& path, bool json)
      : context_(std::move(context)), json_(json), file_(path) {
    for (const Field& field : schema) {
      const bool first = cells_.empty();
      Cell cell{.field = field, .prefix = first ? "" : ","};
      for (std::string& label : cell.field.labels) label = json ? json_escaped(label) : csv_cell(label);
      if (json) {
        cell.prefix = fmt::format("{}\"{}\":", first ? '{' : ',', json_escaped(field.name));
        cell.quoted =
            field.type == Type::timestamp || field.type == Type::address || field.type == Type::label;
      } else {
        header_ += cell.prefix + csv_cell(field.name);
      }
      max_row_bytes_ += cell.prefix.size() + max_text_bytes(cell.field) + 2;
      cells_.push_back(std::move(cell));
    }
    if (!json) header_ += '\n';
  }

  void write(const Table& table) override {
    constexpr std::size_t piece_rows = 256;
    ThreadPool& pool = context_.resources().pool;
    const std::size_t wave_pieces = std::size_t{4} * pool.threads();
    // One wave of pieces is formatted while the one before it is written.
    std::future<void> writing;
    file_.write(std::exchange(header_, {}));
    for (std::size_t first = 0; first < table.rows(); first += wave_pieces * piece_rows) {
      std::vector<Piece>& wave = waves_[first / (wave_pieces * piece_rows) % 2];
      wave.resize(smaller(wave_pieces, divide_up(table.rows() - first, piece_rows)));
      pool.for_each(wave.size(), [&](std::size_t index, unsigned) {
        const std::size_t begin = first + index * piece_rows;
        format_rows(table, begin, smaller(table.rows(), begin + piece_rows), wave[index]);
      });
      if (writing.valid()) writing.get();
      writing = std::async(std::launch::async, [this, &wave] {
        for (const Piece& piece : wave) file_.write({piece.text.data(), piece.size});
      });
    }
    if (writing.valid()) writing.get();
  }

  void finish() override {
    file_.write(std::exchange(header_, {}));
    file_.commit();
  }

 private:
  struct Cell {
    Field field;
    std::string prefix;
    bool quoted = false;
  };

  struct Piece {
    std::vector<char> text;
    std::size_t size = 0;
  };

  void format_rows(const Table& table, std::size_t begin, std::size_t end, Piece& piece) const {
    piece.size = 0;
    for (std::size_t row = begin; row < end; ++row) {
      if (piece.text.size() < piece.size + max_row_bytes_)
        piece.text.resize(2 * (piece.size + max_row_bytes_));
      char* out = piece.text.data() + piece.size;
      out = json_ ? format_json(out, table, row) : format_csv(out, table, row);
      *out++ = '\n';
      piece.size = out - piece.text.data();
    }
  }

  char* format_csv(char* out, const Table& table, std::size_t row) const {
    for (std::size_t index = 0; index < cells_.size(); ++index) {
      const Column& column = table.column(index);
      if (index != 0) *out++ = ',';
      if (column.has_value(row)) out = write_value(out, cells_[index].field, column, row);
    }
    return out;
  }

  char* format_json(char* out, const Table& table, std::size_t row) const {
    for (std::size_t index = 0; index < cells_.size(); ++index) {
      const Cell& cell = cells_[index];
      const Column& column = table.column(index);
      out = std::ranges::copy(cell.prefix, out).out;
      if (!column.has_value(row) ||
          (cell.field.type == Type::float64 && !std::isfinite(column.at<double>(row)))) {
        out = std::copy_n("null", 4, out);
        continue;
      }
      if (cell.quoted) *out++ = '"';
      out = write_value(out, cell.field, column, row);
      if (cell.quoted) *out++ = '"';
    }
    *out++ = '}';
    return out;
  }

  Context context_;
  bool json_;
  OutputFile file_;
  std::vector<Cell> cells_;
  std::string header_;  ///< Held back until there is a result, so that a failed run prints nothing.
  std::size_t max_row_bytes_ = 2;
  std::array<std::vector<Piece>, 2> waves_;
};

}  // namespace

std::unique_ptr<TableSink> open_text_encoder(const Context& context, const Schema& schema,
                                             const std::filesystem::path& path, TableFormat format) {
  return std::make_unique<TextEncoder>(context, schema, path, format == TableFormat::jsonl);
}

}  // namespace wiremill::io
