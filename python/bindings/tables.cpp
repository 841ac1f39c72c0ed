// Tables cross to and from Python through the Arrow PyCapsule interface.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <utility>

#include "bindings.hpp"
#include "wiremill/arrow.hpp"

namespace wiremill::python {
namespace {

constexpr const char* schema_capsule = "arrow_schema";
constexpr const char* array_capsule = "arrow_array";

template <class Node>
void dispose(void* pointer) noexcept {
  auto* node = static_cast<Node*>(pointer);
  if (node->release != nullptr) node->release(node);
  delete node;
}

template <class Node>
using Owned = std::unique_ptr<Node, void (*)(void*)>;

nb::capsule capsule_of(const Schema& schema) {
  nb::capsule capsule(new ArrowSchema{}, schema_capsule, dispose<ArrowSchema>);
  export_schema(schema, static_cast<ArrowSchema*>(capsule.data(schema_capsule)));
  return capsule;
}

struct ExportedSchema {
  Schema schema;
};

}  // namespace

struct ExportedBatch::Parts {
  Schema schema;
  Owned<ArrowArray> array{new ArrowArray{}, dispose<ArrowArray>};
};

ExportedBatch::ExportedBatch(const Context& context, const Table& table) : parts_(std::make_shared<Parts>()) {
  parts_->schema = table.schema();
  export_table(context, table, parts_->array.get());
}

nb::tuple ExportedBatch::take() {
  if (!parts_->array) throw nb::value_error("the batch was taken already");
  return nb::make_tuple(capsule_of(parts_->schema),
                        nb::capsule(parts_->array.release(), array_capsule, dispose<ArrowArray>));
}

nb::object export_to_python(const Schema& schema) { return nb::cast(ExportedSchema{schema}); }

void bind_tables(nb::module_& module) {
  nb::class_<ExportedSchema>(module, "ExportedSchema")
      .def("__arrow_c_schema__",
           [](const ExportedSchema& self) -> nb::object { return capsule_of(self.schema); });

  nb::class_<ExportedBatch>(module, "ExportedBatch")
      .def(
          "__arrow_c_array__",
          [](ExportedBatch& self, nb::handle /*requested*/) -> nb::object { return self.take(); },
          nb::arg("requested_schema") = nb::none());

  module.def("require_columns",
             [](const std::vector<std::string>& present, const std::vector<std::string>& wanted) {
               Schema schema;
               for (const std::string& name : present) schema.push_back({.name = name});
               for (const std::string& name : wanted) index_of(schema, name);
             });

  nb::class_<Table>(module, "Table").def("__init__", [](Table* self, nb::handle batch) {
    const nb::object capsules = batch.attr("__arrow_c_array__")();
    new (self) Table(
        import_table(*static_cast<ArrowSchema*>(nb::cast<nb::capsule>(capsules[0]).data(schema_capsule)),
                     static_cast<ArrowArray*>(nb::cast<nb::capsule>(capsules[1]).data(array_capsule))));
  });
}

}  // namespace wiremill::python
