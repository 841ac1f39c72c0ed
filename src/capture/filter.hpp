#pragma once

#include <pcap/pcap.h>

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "packet/frame.hpp"

namespace wiremill::capture {

/// Throws UsageError.
std::shared_ptr<bpf_program> compile_filter(pcap* handle, const std::string& expression);

/// A BPF expression for frames from files, which may be of several link types.
class Filter {
 public:
  /// Throws UsageError if the expression suits no usual link type.
  explicit Filter(std::string expression);

  /// Gives the frames that do not pass Link::filtered. Safe on any thread. Throws UsageError.
  void apply(const u8* bytes, std::span<packet::Frame> frames);

 private:
  const bpf_program* program_for(packet::Link link);

  std::string expression_;
  std::mutex mutex_;
  std::map<packet::Link, std::shared_ptr<bpf_program>> programs_;
};

}  // namespace wiremill::capture
