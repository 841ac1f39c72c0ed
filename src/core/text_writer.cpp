#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <future>
#include <string>
#include <utility>
#include <vector>

#include "core/portable.hpp"
#include "core/resources.hpp"
#include "core/text.hpp"
#include "core/types.hpp"
#include "wiremill/error.hpp"
#include "wiremill/output.hpp"
#include "wiremill/output_file.hpp"

namespace wiremill {
namespace {

constexpr std::size_t most_bytes_per_character = 6;

bool is_control(char c) { return static_cast<u8>(c) < ' ' || c == '\x7f'; }

bool is_negative_number(std::string_view text) {
  double value = 0;
  return text.starts_with('-') && (text.find_first_not_of("0123456789.", 1) == std::string_view::npos
                                       ? text.size() > 1
                                       : std::from_chars(text.begin(), text.end(), value).ptr == text.end());
}

/// Text that a spreadsheet would run as a formula gets an apostrophe before it. A cell with a semicolon or a
/// tab is quoted too, because some spreadsheets split there.
char* write_csv_text(char* out, std::string_view text) {
  const std::size_t first = text.find_first_not_of(' ');
  const bool formula = first != std::string_view::npos &&
                       std::string_view("=+-@\t\r").find(text[first]) != std::string_view::npos &&
                       !is_negative_number(text);
  const bool quoted =
      std::ranges::any_of(text, [](char c) { return c == ',' || c == '"' || c == ';' || is_control(c); });
  if (quoted) *out++ = '"';
  if (formula) *out++ = '\'';
  for (const char c : text) {
    if (c == '"') *out++ = c;
    *out++ = c;
  }
  if (quoted) *out++ = '"';
  return out;
}

char* write_json_text(char* out, std::string_view text) {
  for (const char c : text) {
    if (c == '"' || c == '\\' || is_control(c)) {
      out = fmt::format_to(out, "\\u{:04x}", static_cast<int>(c));
    } else {
      *out++ = c;
    }
  }
  return out;
}

std::string escaped(std::string_view text, bool json) {
  std::string out(most_bytes_per_character * text.size(), '\0');
  out.resize((json ? write_json_text : write_csv_text)(out.data(), text) - out.data());
  return out;
}

bool is_finite(const Field& field, const Column& column, std::size_t row) {
  if (field.type != Type::float32 && field.type != Type::float64) return true;
  const std::size_t items = larger(field.list_size, 1U);
  for (std::size_t at = row * items; at < (row + 1) * items; ++at) {
    if (!std::isfinite(field.type == Type::float32 ? column.at<float>(at) : column.at<double>(at)))
      return false;
  }
  return true;
}

class TextWriter final : public TableSink {
 public:
  TextWriter(Context context, const Schema& schema, const std::filesystem::path& path, bool json,
             Visibility visibility)
      : context_(std::move(context)), schema_(schema), json_(json), file_(path) {
    for (const Field& field : schema) {
      const bool first = cells_.empty();
      Cell cell{.field = field, .prefix = first ? "" : ","};
      for (std::string& label : cell.field.labels) label = escaped(label, json);
      if (json) {
        cell.prefix = fmt::format("{}\"{}\":", first ? '{' : ',', escaped(field.name, json));
        cell.quoted = !is_number(field.type);
      } else {
        header_ += cell.prefix + escaped(field.name, json);
        cell.quoted = field.list_size != 0;
      }
      if (field.type == Type::text) text_columns_.push_back(cells_.size());
      max_row_bytes_ += cell.prefix.size() + max_text_bytes(cell.field) + 2;
      cells_.push_back(std::move(cell));
    }
    if (!json) header_ += '\n';
    if (visibility == Visibility::as_written) {
      file_.write(std::exchange(header_, {}));
      file_.reveal();
    }
  }

  void write(const Table& table) override {
    require_writable(table, schema_);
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
      std::size_t needed = piece.size + max_row_bytes_;
      for (const std::size_t index : text_columns_)
        needed += most_bytes_per_character * table.column(index).text_at(row).size();
      if (piece.text.size() < needed) piece.text.resize(2 * needed);
      char* out = piece.text.data() + piece.size;
      out = json_ ? format_json(out, table, row) : format_csv(out, table, row);
      *out++ = '\n';
      piece.size = out - piece.text.data();
    }
  }

  char* write_cell(char* out, const Cell& cell, const Column& column, std::size_t row) const {
    if (cell.quoted) *out++ = '"';
    if (cell.field.type == Type::text) {
      out = (json_ ? write_json_text : write_csv_text)(out, column.text_at(row));
    } else {
      out = write_value(out, cell.field, column, row);
    }
    if (cell.quoted) *out++ = '"';
    return out;
  }

  char* format_csv(char* out, const Table& table, std::size_t row) const {
    const char* const start = out;
    for (std::size_t index = 0; index < cells_.size(); ++index) {
      const Column& column = table.column(index);
      if (index != 0) *out++ = ',';
      if (column.has_value(row)) out = write_cell(out, cells_[index], column, row);
    }
    return out == start ? std::copy_n("\"\"", 2, out) : out;  // Readers skip an empty line.
  }

  char* format_json(char* out, const Table& table, std::size_t row) const {
    for (std::size_t index = 0; index < cells_.size(); ++index) {
      const Cell& cell = cells_[index];
      const Column& column = table.column(index);
      out = std::ranges::copy(cell.prefix, out).out;
      const bool representable = column.has_value(row) && is_finite(cell.field, column, row);
      out = representable ? write_cell(out, cell, column, row) : std::copy_n("null", 4, out);
    }
    *out++ = '}';
    return out;
  }

  Context context_;
  Schema schema_;
  bool json_;
  OutputFile file_;
  std::vector<Cell> cells_;
  std::vector<std::size_t> text_columns_;
  std::string header_;  ///< Held back until there is a result, so that a failed run prints nothing.
  std::size_t max_row_bytes_ = 2;
  std::array<std::vector<Piece>, 2> waves_;
};

}  // namespace

std::unique_ptr<TableSink> open_text_writer(const Context& context, const Schema& schema,
                                            const std::filesystem::path& path, TableFormat format,
                                            Visibility visibility) {
  if (!is_text(format)) throw UsageError("open_text_writer writes only CSV and JSON Lines");
  return std::make_unique<TextWriter>(context, schema, path, format == TableFormat::jsonl, visibility);
}

}  // namespace wiremill
