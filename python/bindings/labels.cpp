#include <nanobind/stl/filesystem.h>

#include <nanobind/stl/string.h>

#include <utility>

#include "bindings.hpp"
#include "wiremill/flow.hpp"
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

}  // namespace

void bind_labels(nb::module_& module) {
  nb::class_<LabelOptions>(module, "LabelOptions")
      .def(nb::init())
      .def_rw("timezone", &LabelOptions::timezone)
      .def_rw("default_label", &LabelOptions::default_label);

  module.def(
      "label_from_text_file",
      [](FlowOptions& flows, const std::filesystem::path& path, const LabelOptions& options) {
        flows.labels = [=] {
          const Context context({.threads = 1});
          return LabelSchedule(*open_text_table(context, path, LabelSchedule::is_column), path, options);
        };
      },
      nb::sig("def label_from_text_file(flows: FlowOptions, path: str, options: LabelOptions, /) -> None"));
  module.def("label_from_table", [](FlowOptions& flows, const Table& table, const std::string& name,
                                    const LabelOptions& options) {
    flows.labels = [=] {
      OneBatch source(table);
      return LabelSchedule(source, name, options);
    };
  });
}

}  // namespace wiremill::python
