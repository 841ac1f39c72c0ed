#include "devices_command.hpp"

#include "core/output_file.hpp"
#include "wiremill/devices.hpp"

namespace wiremill::cli {

Exit run_devices() {
  OutputFile("-").write(describe(find_devices()));
  return Exit::done;
}

}  // namespace wiremill::cli
