#include "bindings.hpp"
#include "wiremill/error.hpp"

namespace wiremill::python {
namespace {

void set_error(const char* type, const Error& error) {
  PyErr_SetObject(nb::module_::import_("wiremill._errors").attr(type).ptr(), to_str(error.what()).ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const IoError& error) {
    // From the number, OSError picks its subclass, such as FileNotFoundError.
    PyErr_SetObject(PyExc_OSError, nb::make_tuple(error.number(), to_str(error.what())).ptr());
  } catch (const UsageError& error) {
    set_error("UsageError", error);
  } catch (const FormatError& error) {
    set_error("FormatError", error);
  } catch (const DeviceError& error) {
    set_error("DeviceError", error);
  } catch (const Error& error) {
    set_error("Error", error);
  }
}

}  // namespace

void bind_errors() { nb::register_exception_translator(translate); }

}  // namespace wiremill::python
