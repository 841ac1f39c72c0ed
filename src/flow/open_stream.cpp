#include "flow/open_stream.hpp"

#include <utility>

#include "capture/live.hpp"
#include "capture/reader.hpp"
#include "packet/decode.hpp"

namespace wiremill::flow {

const LiveInput* live_input(const std::vector<CaptureInput>& inputs) {
  return inputs.size() == 1 ? std::get_if<LiveInput>(inputs.data()) : nullptr;
}

std::unique_ptr<capture::Stream> open_stream(ThreadPool& pool, const std::vector<CaptureInput>& inputs,
                                             const FlowOptions& options, bool needs_payloads,
                                             const std::stop_token& stop, std::unique_ptr<ByteSource> first) {
  constexpr u32 whole_packets = 262'144;
  const LiveInput* live = live_input(inputs);
  if (live == nullptr)
    return std::make_unique<capture::Reader>(pool, inputs, options.batch_bytes, stop, std::move(first));
  return capture::open_live(*live,
                            {.filter = options.filter,
                             .snap_length = needs_payloads ? whole_packets : packet::max_header_depth,
                             .worker = pool.caller_slot()},
                            stop);
}

}  // namespace wiremill::flow
