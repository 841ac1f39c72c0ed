#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>

#include "reader.hpp"
#include "source.hpp"
#include "wiremill/cluster.hpp"

namespace wiremill::python {
namespace {

using Doubles = nb::ndarray<const double, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using Weights = std::optional<nb::ndarray<const double, nb::ndim<1>, nb::c_contig, nb::device::cpu>>;

Centres centres_of(const Doubles& array) {
  Centres centres(array.shape(0), array.shape(1));
  std::copy_n(array.data(), array.size(), centres.values.begin());
  return centres;
}

std::span<const double> span_of(const Weights& weights) {
  return weights ? std::span(weights->data(), weights->size()) : std::span<const double>();
}

template <class T>
nb::object array_of(const T* data, std::initializer_list<std::size_t> shape,
                    std::shared_ptr<const void> storage) {
  const nb::capsule owner(new std::shared_ptr(std::move(storage)), [](void* pointer) noexcept {
    delete static_cast<std::shared_ptr<const void>*>(pointer);
  });
  return nb::ndarray<nb::numpy, T>(const_cast<T*>(data), shape, owner).cast();
}

nb::object labels_of(const Assignment& found) {
  return array_of(found.labels.data(), {found.labels.size()}, found.labels.storage);
}

std::tuple<nb::object, nb::object, double, unsigned, std::string> fit(const ContextOptions& where,
                                                                      const Matrix& data,
                                                                      KMeansOptions options,
                                                                      const std::optional<Doubles>& start,
                                                                      const Weights& weights) {
  options.may_repeat_centres = true;
  if (start) options.start = centres_of(*start);
  const Context context = context_for(where);
  KMeansResult result;
  run_cancellably(
      [&](const std::stop_token& stop) { result = kmeans(context, data, options, span_of(weights), stop); });
  const auto centres = std::make_shared<Centres>(std::move(result.centres));
  return {array_of(centres->values.data(), {centres->size(), centres->columns}, centres), labels_of(result),
          result.inertia, result.iterations, result.note};
}

std::tuple<nb::object, double> nearest(const ContextOptions& where, const Matrix& data,
                                       const Doubles& centres, const Weights& weights) {
  const Context context = context_for(where);
  Assignment found;
  run_cancellably([&](const std::stop_token& stop) {
    found = assign(context, data, centres_of(centres), span_of(weights), stop);
  });
  return {labels_of(found), found.inertia};
}

nb::object all_distances(const ContextOptions& where, const Matrix& data, const Doubles& centres) {
  const Context context = context_for(where);
  Matrix found;
  run_interruptibly([&] { found = distances(context, data, centres_of(centres)); });
  return array_of(static_cast<const double*>(found.data), {found.rows, found.columns}, found.storage);
}

void bind_options(nb::module_& module) {
  nb::class_<KMeansOptions>(module, "KMeansOptions")
      .def(nb::init())
      .def_rw("n_clusters", &KMeansOptions::clusters)
      .def_rw("starts", &KMeansOptions::starts)
      .def_rw("max_iterations", &KMeansOptions::max_iterations)
      .def_rw("tolerance", &KMeansOptions::tolerance)
      .def_rw("seed", &KMeansOptions::seed);
  nb::class_<ClusterOptions>(module, "ClusterOptions")
      .def(nb::init())
      .def("set_k", [](ClusterOptions& options,
                       std::string_view text) { options.clusters = parse_cluster_counts(text); })
      .def(
          "load_model",
          [](ClusterOptions& options, const std::filesystem::path& path) {
            options.model = ClusterModel::load(path);
          },
          nb::sig("def load_model(self, path: str, /) -> None"))
      .def_prop_rw(
          "scale", [](const ClusterOptions& options) { return name_of(options.scale); },
          [](ClusterOptions& options, std::string_view name) { options.scale = parse_scale(name); })
      .def_rw("columns", &ClusterOptions::columns)
      .def_rw("weights", &ClusterOptions::weights)
      .def_rw("fit", &ClusterOptions::fit)
      .def_rw("save_model", &ClusterOptions::save_model,
              nb::for_getter(nb::sig("def save_model(self) -> object")),
              nb::for_setter(nb::sig("def save_model(self, path: str, /) -> None")))
      .def_rw("decimal", &ClusterOptions::decimal)
      .def_rw("memory", &ClusterOptions::memory_bytes);
}

using Bound = Reader<ClusterReader>;

void open_named(Bound* self, const ContextOptions& where, const ClusterOptions& options,
                PathsAndBuffers given, nb::handle open_columnar) {
  const InputOptions input_options{.open_columnar = columnar_opener(open_columnar, options.columns)};
  new (self) Bound(where, std::move(given), std::nullopt,
                   [&](const Context& context, const auto& inputs, const std::stop_token& stop) {
                     return std::make_unique<ClusterReader>(context, inputs, options, input_options, stop);
                   });
}

void open_table(Bound* self, const ContextOptions& where, const ClusterOptions& options, nb::handle table) {
  new (self)
      Bound(where, {}, std::nullopt, [&](const Context& context, const auto&, const std::stop_token& stop) {
        std::unique_ptr<TableSource> source;
        {
          const nb::gil_scoped_acquire gil;
          source = source_of(table, [stop] { return stop.stop_requested(); });
        }
        return std::make_unique<ClusterReader>(context, std::move(source), options, stop);
      });
}

}  // namespace

void bind_clusters(nb::module_& module) {
  bind_options(module);
  module.def("kmeans", fit, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(),
             nb::sig("def kmeans(where: ContextOptions, data: Matrix, options: KMeansOptions, start: object, "
                     "weights: object, /) "
                     "-> tuple[typing.Any, typing.Any, float, int, str]"));
  module.def("assign", nearest, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::sig("def assign(where: ContextOptions, data: Matrix, centres: object, weights: object, /) "
                     "-> tuple[typing.Any, float]"));
  module.def("distances", all_distances,
             nb::sig("def distances(where: ContextOptions, data: Matrix, centres: object, /) -> typing.Any"));
  bind_reader<ClusterReader>(module, "ClusterReader")
      .def("__init__", open_named,
           nb::sig("def __init__(self, where: ContextOptions, options: ClusterOptions, inputs: list[str | "
                   "memoryview], "
                   "open_columnar: object, /) -> None"))
      .def("__init__", open_table);
}

}  // namespace wiremill::python
