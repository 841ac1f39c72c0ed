#include "preview.hpp"

#include <fmt/format.h>

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "terminal.hpp"
#include "wiremill/output_file.hpp"

namespace wiremill::cli {
namespace {

std::string cell_text(const Table& table, std::size_t column, std::size_t row, bool is_exact) {
  const Field& field = table.schema()[column];
  if (!is_exact && field.type == Type::float64 && field.list_size == 0 &&
      table.column(column).has_value(row)) {
    return fmt::format("{:.3f}", table.column(column).at<double>(row));
  }
  return printable(table.text(column, row));
}

struct Shown {
  std::size_t index;
  std::size_t width;
  bool is_text;
};

using Line = std::vector<std::string>;

/// Lines up cells under their names.
class Grid {
 public:
  Grid(const Schema& schema, const Preview& preview) : is_exact(preview.is_exact) {
    for (const std::string& name : preview.columns) {
      const auto field = std::ranges::find(schema, name, &Field::name);
      if (field == schema.end()) continue;
      header.push_back(printable(name));
      columns.push_back({.index = static_cast<std::size_t>(field - schema.begin()),
                         .width = name.size(),
                         .is_text = !is_number(field->type) || field->list_size != 0});
    }
  }

  [[nodiscard]] Line cells_of(const Table& table, std::size_t row) const {
    Line cells;
    for (const Shown& column : columns) cells.push_back(cell_text(table, column.index, row, is_exact));
    return cells;
  }

  void drop_what_does_not_fit() {
    std::size_t used = columns[0].width;
    std::size_t kept = 1;
    while (kept < columns.size() && (used += 2 + columns[kept].width) <= terminal_width(STDOUT_FILENO))
      ++kept;
    columns.resize(kept);
  }

  [[nodiscard]] std::string format(const Line& cells) const {
    std::string line;
    for (std::size_t at = 0; const Shown& column : columns) {
      if (at != 0) line += "  ";
      line += fmt::format(fmt::runtime(column.is_text ? "{:<{}}" : "{:>{}}"), cells[at++], column.width);
    }
    return line + '\n';
  }

  bool is_exact;
  std::vector<Shown> columns;
  Line header;
};

class FirstRows final : public TableSink {
 public:
  FirstRows(const Schema& schema, const Preview& preview)
      : most_rows_(preview.rows), column_count_(schema.size()), grid_(schema, preview) {}

  void write(const Table& table) override {
    for (std::size_t row = 0; row < table.rows() && lines_.size() < most_rows_; ++row) {
      for (std::size_t at = 0; const std::string& cell : lines_.emplace_back(grid_.cells_of(table, row))) {
        std::size_t& width = grid_.columns[at++].width;
        width = std::max(width, cell.size());
      }
    }
    rows_ += table.rows();
  }

  void finish() override {
    grid_.drop_what_does_not_fit();
    std::string text = grid_.format(grid_.header);
    for (const Line& line : lines_) text += grid_.format(line);
    OutputFile("-").write(fmt::format("{}\nShowing {} of {} and {} of {}. To save all: -o FILE.parquet\n",
                                      text, lines_.size(), counted(rows_, "row"), grid_.columns.size(),
                                      counted(column_count_, "column")));
  }

 private:
  std::size_t most_rows_;
  std::size_t column_count_;
  Grid grid_;
  std::vector<Line> lines_;
  std::size_t rows_ = 0;
};

class Ticker final : public TableSink {
 public:
  Ticker(const Schema& schema, const Preview& preview) : grid_(schema, preview) {
    // The values are not known yet, so these suit the usual ones.
    for (Shown& column : grid_.columns) {
      const Type type = schema[column.index].type;
      column.width =
          std::max<std::size_t>(column.width, type == Type::timestamp || type == Type::text ? 30 : 0);
      column.width = std::max<std::size_t>(column.width, column.is_text ? 15 : 0);
    }
    grid_.drop_what_does_not_fit();
  }

  void write(const Table& table) override {
    std::string text = std::exchange(started_, true) ? "" : grid_.format(grid_.header);
    for (std::size_t row = 0; row < table.rows(); ++row) text += grid_.format(grid_.cells_of(table, row));
    terminal_.write(text);
  }

  void finish() override {}

 private:
  Grid grid_;
  bool started_ = false;
  OutputFile terminal_{"-"};
};

}  // namespace

std::unique_ptr<TableSink> open_preview(const Schema& schema, const Preview& preview) {
  return std::make_unique<FirstRows>(schema, preview);
}

std::unique_ptr<TableSink> open_ticker(const Schema& schema, const Preview& preview) {
  return std::make_unique<Ticker>(schema, preview);
}

}  // namespace wiremill::cli
