#include "output.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/shared_ptr.h>

#include <optional>
#include <utility>

#include "wiremill/output_file.hpp"

namespace wiremill::python {
namespace {

/// What pyarrow writes into. A writer that was given up adds its footer whenever it is collected, so this
/// outlives the file.
struct Target {
  std::optional<OutputFile> file;

  void write(const nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>& bytes) {
    const nb::gil_scoped_release unlocked;
    if (file) file->write({static_cast<const char*>(bytes.data()), bytes.nbytes()});
  }
};

class PyarrowSink final : public TableSink {
 public:
  PyarrowSink(Context context, const Schema& schema, const std::filesystem::path& path, TableFormat format)
      : context_(std::move(context)) {
    target_->file.emplace(path);
    const nb::gil_scoped_acquire gil;
    const char* const encoder = format == TableFormat::parquet ? "ParquetEncoder" : "IpcEncoder";
    try {
      encoder_ = nb::module_::import_("wiremill._encoders").attr(encoder)(target_, export_to_python(schema));
    } catch (...) {
      target_->file.reset();
      throw;
    }
  }

  ~PyarrowSink() override {
    target_->file.reset();
    const nb::gil_scoped_acquire gil;
    encoder_.reset();
  }

  void write(const Table& table) override {
    ExportedBatch batch(context_, table);
    const nb::gil_scoped_acquire gil;
    encoder_.attr("write")(std::move(batch));
  }

  void finish() override {
    {
      const nb::gil_scoped_acquire gil;
      encoder_.attr("close")();
    }
    if (target_->file) target_->file->commit();
  }

 private:
  Context context_;
  std::shared_ptr<Target> target_ = std::make_shared<Target>();
  nb::object encoder_;
};

}  // namespace

std::unique_ptr<TableSink> open_sink(const Context& context, const Schema& schema,
                                     const std::filesystem::path& path, Delivery delivery) {
  const TableFormat format = table_format_of(path);
  return open_output(
      path, delivery,
      [=](const std::filesystem::path& name, Visibility visibility) -> std::unique_ptr<TableSink> {
        if (is_text(format)) return open_text_writer(context, schema, name, format, visibility);
        return std::make_unique<PyarrowSink>(context, schema, name, format);
      });
}

void bind_output(nb::module_& module) {
  nb::class_<Target>(module, "Target")
      .def("write", &Target::write, nb::sig("def write(self, data: object, /) -> None"))
      .def_prop_ro("closed", [](const Target&) { return false; });
}

}  // namespace wiremill::python
