#include "wiremill/scan.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>

#include "reader.hpp"

namespace wiremill::python {
namespace {

using Objects = nb::typed<nb::list, nb::object>;
using Text = nb::ndarray<nb::ro, nb::c_contig>;

std::string_view bytes_of(nb::handle pattern) {
  if (PyBytes_Check(pattern.ptr())) {
    const auto bytes = nb::borrow<nb::bytes>(pattern);
    return {bytes.c_str(), bytes.size()};
  }
  if (std::string_view text; nb::try_cast(pattern, text)) return text;
  if (PyByteArray_Check(pattern.ptr())) {
    const auto bytes = nb::borrow<nb::bytearray>(pattern);
    return {bytes.c_str(), bytes.size()};
  }
  throw UsageError(std::string("a pattern or a name must be bytes or Unicode text, not ") +
                   nb::inst_name(pattern).c_str());
}

/// `names` is empty, or as long as `patterns`.
PatternList list_of(const Objects& patterns, const Objects& names) {
  PatternList list;
  try {
    for (const nb::handle pattern : patterns)
      list.add(bytes_of(pattern), names.empty() ? std::string_view() : bytes_of(names[list.size()]));
  } catch (const UsageError& error) {
    throw UsageError("pattern " + std::to_string(list.size()) + ": " + error.what());
  }
  return list;
}

void compile(Matcher* self, const ContextOptions& where, const MatcherOptions& options,
             const std::function<PatternList()>& list) {
  const Context context = context_for(where);
  std::optional<Matcher> matcher;
  run_interruptibly([&] { matcher.emplace(context, list(), options); });
  if (matcher) new (self) Matcher(*matcher);
}

template <class Search>
void search(const ContextOptions& where, nb::handle data, const Search& run) {
  Text text;
  if (!nb::try_cast(data, text, false) || text.itemsize() != 1)
    throw UsageError("data must be bytes, or a contiguous array of bytes");
  const Buffer buffer{
      .data = text.data(), .size = text.size(), .device = device_of(text.device_type(), text.device_id())};
  const Context context = context_for(where);
  // Starting a thread would take longer than this search.
  constexpr std::size_t most_bytes_with_gil = 64 << 10;
  if (buffer.size <= most_bytes_with_gil && buffer.device == Device::cpu && where.device != Device::gpu) {
    run(context, buffer, {});
    return;
  }
  run_cancellably([&](const std::stop_token& stop) { run(context, buffer, stop); });
}

template <class Number>
nb::object view_of(std::vector<Number> numbers) {
  numbers.reserve(1);  // Arrow aborts on a buffer without an address.
  auto* const kept = new std::vector<Number>(std::move(numbers));
  const nb::capsule owner(kept,
                          [](void* pointer) noexcept { delete static_cast<std::vector<Number>*>(pointer); });
  return nb::ndarray<nb::memview, Number>(kept->data(), {kept->size()}, owner).cast();
}

std::pair<nb::object, nb::object> find(const Matcher& matcher, const ContextOptions& where, nb::handle data) {
  std::vector<std::uint64_t> offsets;
  std::vector<std::uint32_t> patterns;
  search(where, data, [&](const Context& context, const Buffer& text, const std::stop_token& stop) {
    const auto take = [&](std::span<const Match> matches) {
      for (const Match& match : matches) {
        offsets.push_back(match.offset);
        patterns.push_back(match.pattern);
      }
    };
    matcher.find(context, text, take, stop);
  });
  return {view_of(std::move(offsets)), view_of(std::move(patterns))};
}

nb::object count(const Matcher& matcher, const ContextOptions& where, nb::handle data) {
  std::vector<std::uint64_t> counts;
  search(where, data, [&](const Context& context, const Buffer& text, const std::stop_token& stop) {
    counts = matcher.count(context, text, stop);
  });
  return view_of(std::move(counts));
}

template <class Describe>
auto for_each_pattern(const Matcher& matcher, const Describe& describe) {
  nb::typed<nb::list, std::invoke_result_t<Describe, PatternList, std::size_t>> all;
  for (std::size_t index = 0; index < matcher.patterns().size(); ++index)
    all.append(describe(matcher.patterns(), index));
  return all;
}

void bind_matcher(nb::module_& module) {
  nb::class_<MatcherOptions>(module, "MatcherOptions")
      .def(nb::init())
      .def_rw("ignore_case", &MatcherOptions::ignore_case);

  nb::class_<Matcher>(module, "Matcher")
      .def("__init__",
           [](Matcher* self, const ContextOptions& where, const MatcherOptions& options,
              const Objects& patterns, const Objects& names) {
             PatternList list = list_of(patterns, names);
             compile(self, where, options, [&] { return std::move(list); });
           })
      .def(
          "__init__",
          [](Matcher* self, const ContextOptions& where, const MatcherOptions& options,
             const std::filesystem::path& path) {
            compile(self, where, options, [&] { return PatternList::read(path); });
          },
          nb::sig("def __init__(self, where: ContextOptions, options: MatcherOptions, path: str, /) -> None"))
      .def("__len__", [](const Matcher& matcher) { return matcher.patterns().size(); })
      .def("patterns",
           [](const Matcher& matcher) {
             return for_each_pattern(matcher, [](const PatternList& list, std::size_t index) {
               return nb::bytes(list.bytes(index).data(), list.bytes(index).size());
             });
           })
      .def("names",
           [](const Matcher& matcher) { return for_each_pattern(matcher, std::mem_fn(&PatternList::name)); })
      .def("labels",
           [](const Matcher& matcher) { return for_each_pattern(matcher, std::mem_fn(&PatternList::label)); })
      .def("doubt", [](const Matcher& matcher) { return to_str(matcher.patterns().doubt()); })
      .def("table_bytes", &Matcher::table_bytes)
      .def("find", find, nb::arg(), nb::arg().none(),
           nb::sig("def find(self, where: ContextOptions, data: object, /) -> tuple[memoryview, memoryview]"))
      .def("count", count, nb::arg(), nb::arg().none(),
           nb::sig("def count(self, where: ContextOptions, data: object, /) -> memoryview"));
}

}  // namespace

void bind_scan(nb::module_& module) {
  bind_matcher(module);

  nb::class_<ScanOptions>(module, "ScanOptions")
      .def(nb::init())
      .def_rw("raw", &ScanOptions::raw)
      .def_rw("count", &ScanOptions::count)
      .def_rw("reassembly_memory", &ScanOptions::reassembly_bytes);

  bind_reader<ScanReader>(module, "ScanReader")
      .def(
          "__init__",
          [](Reader<ScanReader>* self, const ContextOptions& where, const ScanOptions& options,
             PathsAndBuffers given, const Matcher& matcher) {
            new (self) Reader<ScanReader>(
                where, std::move(given), std::nullopt,
                [&](const Context& context, const auto& inputs, const std::stop_token& stop) {
                  return std::make_unique<ScanReader>(context, matcher, inputs, options, stop);
                });
          },
          nb::sig("def __init__(self, where: ContextOptions, options: ScanOptions, "
                  "inputs: list[str | memoryview], matcher: Matcher, /) -> None"));
}

}  // namespace wiremill::python
