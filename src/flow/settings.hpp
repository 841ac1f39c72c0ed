#pragma once

#include "flow/rules.hpp"
#include "packet/decode.hpp"
#include "wiremill/flow.hpp"

namespace wiremill::flow {

struct KeyFields {
  bool vlan = false;
  bool tunnel = false;
  bool interface = false;
};

/// The active timeout that is given, or the layout's.
double active_seconds(const FlowOptions& options);

/// FlowOptions, checked and in the engine's terms.
struct Settings {
  /// Throws UsageError.
  Settings(const FlowOptions& options, u32 max_row_packets);

  KeyFields key;
  packet::DecodeOptions decode;
  Rules rules;
};

}  // namespace wiremill::flow
