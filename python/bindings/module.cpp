#include <unistd.h>

#include <chrono>
#include <future>

#include "bindings.hpp"

namespace wiremill::python {
namespace {

/// Without the GIL. Says whether the work is done.
bool wait_briefly(const std::future<void>& result) {
  bool done = false;
  without_gil([&] { done = result.wait_for(std::chrono::milliseconds(20)) == std::future_status::ready; });
  return done;
}

}  // namespace

void without_gil(const std::function<void()>& work) {
  std::packaged_task task(work);
  PyThreadState* const state = PyEval_SaveThread();
  task();
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    // At exit, Python before 3.14 unwinds its daemon threads from here, which would abort the process.
    while (true) pause();
  }
  task.get_future().get();
}

Context context_for(const ContextOptions& options) {
  // The GIL guards these. A forked child has none of the context's threads, so it must not even free it.
  static Context* latest = nullptr;
  static pid_t owner = 0;
  if (latest == nullptr || owner != getpid()) {
    latest = new Context(options);
    owner = getpid();
  } else if (latest->options() != options) {
    *latest = Context(options);
  }
  return *latest;
}

void run_interruptibly(const std::function<void()>& work, const std::function<bool(bool)>& interrupt) {
  // A thread of its own also keeps the work off whichever GPU another library has made current on this one.
  std::future<void> result = std::async(std::launch::async, work);
  while (!wait_briefly(result)) {
    if (PyErr_CheckSignals() == 0) continue;
    const bool is_ctrl_c = PyErr_ExceptionMatches(PyExc_KeyboardInterrupt) != 0;
    const auto raised = std::make_exception_ptr(nb::python_error());
    if (interrupt && interrupt(is_ctrl_c)) continue;
    while (!wait_briefly(result)) {
    }
    std::rethrow_exception(raised);
  }
  result.get();
}

void run_cancellably(const std::function<void(const std::stop_token&)>& work) {
  const std::stop_source stop;
  run_interruptibly([&] { work(stop.get_token()); },
                    [&](bool) {
                      stop.request_stop();
                      return false;
                    });
}

nb::str to_str(std::string_view text) {
  PyObject* decoded =
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

}  // namespace wiremill::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace wiremill::python;
  nb::set_leak_warnings(false);  // They would blame this module for whatever a user's script leaves alive.
  module.attr("version") = to_str(wiremill::version());
  bind_errors();
  bind_devices(module);
  bind_tables(module);
  bind_matrices(module);
  bind_output(module);
  bind_flows(module);
  bind_labels(module);
  bind_scan(module);
  bind_signatures(module);
  bind_quantiles(module);
  bind_clusters(module);
}
