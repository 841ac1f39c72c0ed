#include <nanobind/stl/map.h>
#include <nanobind/stl/string_view.h>

#include "reader.hpp"
#include "wiremill/signature.hpp"

namespace wiremill::python {
namespace {

using Paths = std::vector<std::filesystem::path>;

SignatureSources sources_of(const Paths& clamav, const Paths& yara, const std::optional<std::string>& text,
                            const std::map<std::string, YaraValue>& define) {
  SignatureSources sources{.clamav = clamav, .define = define};
  for (const std::filesystem::path& path : yara) sources.yara.push_back(YaraSource::parse(path));
  if (text) sources.yara.push_back({.path = "<text>", .text = text});
  return sources;
}

}  // namespace

void bind_signatures(nb::module_& module) {
  module.attr("libyara_version") = libyara_version();

  nb::class_<Signatures>(module, "Signatures")
      .def(
          "__init__",
          [](Signatures* self, const ContextOptions& where, const Paths& clamav, const Paths& yara,
             const std::optional<std::string>& text, const std::map<std::string, YaraValue>& define) {
            const Context context = context_for(where);
            std::optional<Signatures> made;
            run_interruptibly([&] { made.emplace(context, sources_of(clamav, yara, text, define)); });
            if (made) new (self) Signatures(*made);
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
          nb::sig("def __init__(self, where: ContextOptions, clamav: list[str], yara: list[str], text: str | "
                  "None, "
                  "define: dict[str, bool | int | float | str], /) -> None"))
      .def("__len__", &Signatures::size)
      .def("skipped", &Signatures::skipped)
      .def("skipped_note", &Signatures::skipped_note)
      .def("files", [](const Signatures& signatures) {
        return Paths(signatures.files().begin(), signatures.files().end());
      });

  nb::class_<FindingOptions>(module, "FindingOptions")
      .def(nb::init())
      .def_rw("raw", &FindingOptions::raw)
      .def_rw("max_depth", &FindingOptions::max_depth)
      .def_rw("max_expansion", &FindingOptions::max_expansion)
      .def_rw("file_memory", &FindingOptions::file_memory);

  bind_reader<FindingReader>(module, "FindingReader")
      .def(
          "__init__",
          [](Reader<FindingReader>* self, const ContextOptions& where, const FindingOptions& options,
             PathsAndBuffers given, const Signatures& signatures) {
            new (self) Reader<FindingReader>(
                where, std::move(given), std::nullopt,
                [&](const Context& context, const auto& inputs, const std::stop_token& stop) {
                  return std::make_unique<FindingReader>(context, signatures, inputs, options, stop);
                });
          },
          nb::sig("def __init__(self, where: ContextOptions, options: FindingOptions, "
                  "inputs: list[str | memoryview], signatures: Signatures, /) -> None"));
}

}  // namespace wiremill::python
