#include "source.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <utility>

#include "wiremill/error.hpp"

namespace wiremill::python {
namespace {

class PythonSource final : public TableSource {
 public:
  PythonSource(nb::handle source, std::function<bool()> is_abandoned)
      : source_(nb::borrow(source)), is_abandoned_(std::move(is_abandoned)) {
    read_schema();
  }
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
    while (is_abandoned_ && !nb::cast<bool>(source_.attr("wait_briefly")())) {
      if (is_abandoned_()) throw Cancelled();
    }
    auto table = nb::cast<std::optional<Table>>(source_.attr("next")());
    rows_before_ += std::exchange(latest_rows_, table ? table->rows() : 0);
    return table;
  }

 private:
  void read_schema() { schema_ = nb::cast<Table>(source_.attr("empty")()).schema(); }

  nb::object source_;
  std::function<bool()> is_abandoned_;
  Schema schema_;
  std::uint64_t rows_before_ = 0;
  std::size_t latest_rows_ = 0;
};

}  // namespace

std::unique_ptr<TableSource> source_of(nb::handle source, std::function<bool()> is_abandoned) {
  return std::make_unique<PythonSource>(source, std::move(is_abandoned));
}

std::function<std::unique_ptr<TableSource>(const std::filesystem::path&)> columnar_opener(
    nb::handle open, std::vector<std::string> named) {
  return [open, named = std::move(named)](const std::filesystem::path& path) {
    const nb::gil_scoped_acquire gil;
    return source_of(open(path, named));
  };
}

}  // namespace wiremill::python
