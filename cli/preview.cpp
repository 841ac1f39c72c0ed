#include "preview.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "core/output_file.hpp"
#include "core/text.hpp"
#include "terminal.hpp"

namespace wiremill::cli {
namespace {

constexpr std::size_t preview_rows = 20;

std::string cell_text(const Table& table, std::size_t column, std::size_t row) {
  if (table.schema()[column].type == Type::float64 && table.column(column).has_value(row)) {
    return fmt::format("{:.3f}", table.column(column).at<double>(row));
  }
  return printable(table.text(column, row));
}

class Preview final : public TableSink {
 public:
  Preview(const Schema& schema, std::vector<std::string> names) : column_count_(schema.size()) {
    for (std::string& name : names) {
      const Type type = std::ranges::find(schema, name, &Field::name)->type;
      columns_.push_back({.cells = {std::move(name)}, .is_text = !is_number(type)});
    }
  }

  void write(const Table& table) override {
    for (std::size_t row = 0; row < table.rows() && rows_ + row < preview_rows; ++row) {
      for (Shown& column : columns_)
        column.cells.push_back(cell_text(table, table.index_of(column.cells[0]), row));
    }
    rows_ += table.rows();
  }

  void finish() override {
    std::vector<std::string> lines(std::min(rows_, preview_rows) + 1);
    std::size_t shown = 0;
    for (const Shown& column : columns_) {
      const std::size_t width = std::ranges::max(column.cells, {}, &std::string::size).size();
      if (shown != 0 && lines[0].size() + 2 + width > terminal_width(STDOUT_FILENO)) break;
      for (std::size_t line = 0; line < lines.size(); ++line) {
        const std::string& cell = column.cells[line];
        lines[line] += shown == 0 ? "" : "  ";
        lines[line] +=
            column.is_text ? fmt::format("{:<{}}", cell, width) : fmt::format("{:>{}}", cell, width);
      }
      ++shown;
    }
    OutputFile("-").write(fmt::format("{}\n\nShowing {} of {} and {} of {}. To save all: -o FILE.parquet\n",
                                      fmt::join(lines, "\n"), lines.size() - 1, counted(rows_, "row"), shown,
                                      counted(column_count_, "column")));
  }

 private:
  struct Shown {
    std::vector<std::string> cells;  ///< The name, then the values.
    bool is_text;
  };

  std::size_t column_count_;
  std::vector<Shown> columns_;
  std::size_t rows_ = 0;
};

}  // namespace

std::unique_ptr<TableSink> open_preview(const Schema& schema, std::vector<std::string> columns) {
  return std::make_unique<Preview>(schema, std::move(columns));
}

}  // namespace wiremill::cli
