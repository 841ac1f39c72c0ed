#pragma once

namespace wiremill::cli {

/// Makes a signal that ends the process remove unfinished outputs first, and lifts the soft limit on open
/// files, because captures that overlap in time are open together.
void prepare_process();

}  // namespace wiremill::cli
