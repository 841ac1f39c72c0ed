#include "flow/intake.hpp"

#include "flow/backend.hpp"

namespace wiremill::flow {
namespace {

/// The other tools round each time down before they subtract.
template <Nanoseconds Tick>
void round_times(std::span<packet::Frame> frames) {
  for (packet::Frame& frame : frames) {
    if (frame.time != no_time) frame.time -= frame.time % Tick;
  }
}

}  // namespace

Intake::Intake(const Settings& settings, const std::string& filter, bool wants_names, unsigned workers)
    : convention_(settings.rules.convention), scratch_(workers) {
  if (!filter.empty()) filter_.emplace(filter);
  if (wants_names) scanner_.emplace(settings.decode, random_hash_seed());
}

capture::Part Intake::prepare(capture::Part part, unsigned worker) {
  if (filter_ || convention_ != Convention::native) {
    std::vector<packet::Frame>& frames = scratch_[worker].frames;
    frames.assign(part.frames.begin(), part.frames.end());
    if (filter_) filter_->apply(part.bytes, frames);
    if (convention_ == Convention::cicflowmeter) round_times<cicflowmeter::microsecond>(frames);
    if (convention_ == Convention::nfstream) round_times<nfstream::millisecond>(frames);
    part.frames = frames;
  }
  if (scanner_) scanner_->scan(part);
  return part;
}

names::FindingParts Intake::findings_before(u64 record) {
  return scanner_ ? scanner_->take_before(record) : names::FindingParts{};
}

}  // namespace wiremill::flow
