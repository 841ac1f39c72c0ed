#pragma once

#include <memory>
#include <stop_token>
#include <vector>

#include "capture/stream.hpp"
#include "core/byte_source.hpp"
#include "core/thread_pool.hpp"
#include "wiremill/flow.hpp"

namespace wiremill::flow {

/// The interface, if that is what the inputs are.
const LiveInput* live_input(const std::vector<CaptureInput>& inputs);

/// Only an interface applies the filter itself. `first` is as for capture::Reader.
std::unique_ptr<capture::Stream> open_stream(ThreadPool& pool, const std::vector<CaptureInput>& inputs,
                                             const FlowOptions& options, bool needs_payloads,
                                             const std::stop_token& stop,
                                             std::unique_ptr<ByteSource> first = nullptr);

}  // namespace wiremill::flow
