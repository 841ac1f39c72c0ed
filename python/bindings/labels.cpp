#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>

#include <utility>

#include "bindings.hpp"
#include "wiremill/label.hpp"
#include "wiremill/text_table.hpp"

namespace wiremill::python {
namespace {

class OneBatch final : public TableSource {
 public:
  explicit OneBatch(Table table) : table_(std::move(table)) {}

  [[nodiscard]] const Schema& schema() const override { return table_.schema(); }
  [[nodiscard]] std::uint64_t row_number(std::size_t row) const override { return row + 1; }
  std::optional<Table> next() override {
    return std::exchange(taken_, true) || table_.rows() == 0 ? std::nullopt : std::optional(table_);
  }

 private:
  Table table_;
  bool taken_ = false;
};

std::shared_ptr<LabelSchedule> read(const std::function<std::unique_ptr<TableSource>()>& open,
                                    const std::string& name, const LabelOptions& options) {
  std::shared_ptr<LabelSchedule> schedule;
  run_interruptibly([&] { schedule = std::make_shared<LabelSchedule>(*open(), name, options); });
  return schedule;
}

}  // namespace

void bind_labels(nb::module_& module) {
  nb::class_<LabelOptions>(module, "LabelOptions")
      .def(nb::init())
      .def_rw("timezone", &LabelOptions::timezone)
      .def_rw("default_label", &LabelOptions::default_label);

  nb::class_<LabelSchedule>(module, "LabelSchedule")
      .def_static("from_text_file",
                  [](const std::filesystem::path& path, const LabelOptions& options) {
                    return read([&] { return open_text_table(path, LabelSchedule::is_column); }, path,
                                options);
                  })
      .def_static("from_table", [](const Table& table, const std::string& name, const LabelOptions& options) {
        return read([&] { return std::make_unique<OneBatch>(table); }, name, options);
      });
}

}  // namespace wiremill::python
