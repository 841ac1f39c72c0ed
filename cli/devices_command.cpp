#include "devices_command.hpp"

#include "wiremill/devices.hpp"
#include "wiremill/output_file.hpp"

namespace wiremill::cli {

Exit run_devices() {
  OutputFile("-").write(describe(find_devices()));
  return Exit::done;
}

}  // namespace wiremill::cli
