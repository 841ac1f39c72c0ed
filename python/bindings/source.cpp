#include "source.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <utility>

namespace wiremill::python {
namespace {

class PythonSource final : public TableSource {
 public:
  explicit PythonSource(nb::handle source) : source_(nb::borrow(source)) { read_schema(); }
  PythonSource(const PythonSource&) = delete;
  PythonSource& operator=(const PythonSource&) = delete;
  ~PythonSource() override {
    const nb::gil_scoped_acquire gil;
    source_.reset();
  }

  [[nodiscard]] const Schema& schema() const override { return schema_; }
  [[nodiscard]] std::uint64_t row_number(std::size_t row) const override { return rows_before_ + row + 1; }

  void narrow(std::span<const std::size_t> columns) override {
    const nb::gil_scoped_acquire gil;
    source_.attr("narrow")(std::vector(columns.begin(), columns.end()));
    read_schema();
  }

  std::optional<Table> next() override {
    const nb::gil_scoped_acquire gil;
    auto table = nb::cast<std::optional<Table>>(source_.attr("next")());
    rows_before_ += std::exchange(latest_rows_, table ? table->rows() : 0);
    return table;
  }

 private:
  void read_schema() { schema_ = nb::cast<Table>(source_.attr("empty")()).schema(); }

  nb::object source_;
  Schema schema_;
  std::uint64_t rows_before_ = 0;
  std::size_t latest_rows_ = 0;
};

}  // namespace

std::unique_ptr<TableSource> source_of(nb::handle source) { return std::make_unique<PythonSource>(source); }

}  // namespace wiremill::python
