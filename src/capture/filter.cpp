#include "capture/filter.hpp"

#include <fmt/format.h>

#include <array>
#include <cstdio>
#include <utility>

#include "packet/link.hpp"
#include "wiremill/error.hpp"

namespace wiremill::capture {

using packet::Link;

std::shared_ptr<bpf_program> compile_filter(pcap* handle, const std::string& expression) {
  const std::shared_ptr<bpf_program> program(new bpf_program{}, [](bpf_program* compiled) {
    pcap_freecode(compiled);
    delete compiled;
  });
  if (pcap_compile(handle, program.get(), expression.c_str(), 1, PCAP_NETMASK_UNKNOWN) != 0) {
    throw UsageError(fmt::format("the filter '{}' does not work on {}: {}", expression,
                                 pcap_datalink_val_to_description_or_dlt(pcap_datalink(handle)),
                                 pcap_geterr(handle)));
  }
  return program;
}

Filter::Filter(std::string expression) : expression_(std::move(expression)) {
  std::exception_ptr first_failure;
  for (const Link link : {Link::ethernet, Link::radiotap, Link::linux_cooked2}) {
    try {
      program_for(link);
      return;
    } catch (const UsageError&) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  std::rethrow_exception(first_failure);
}

const bpf_program* Filter::program_for(Link link) {
  if (!packet::is_supported(link)) return nullptr;
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<bpf_program>& program = programs_[link];
  if (program) return program.get();
  // A file of no packets, so that libpcap numbers the link and compiles just as it does for tcpdump -r.
  pcap_file_header header{.magic = 0xa1b2c3d4,
                          .version_major = 2,
                          .version_minor = 4,
                          .snaplen = 262'144,
                          .linktype = static_cast<u16>(link == Link::raw_openbsd ? Link::raw : link)};
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  const std::unique_ptr<pcap, void (*)(pcap*)> handle(
      pcap_fopen_offline(fmemopen(&header, sizeof header, "r"), error.data()), pcap_close);
  if (!handle) throw Error(error.data());
  program = compile_filter(handle.get(), expression_);
  return program.get();
}

void Filter::apply(const u8* bytes, std::span<packet::Frame> frames) {
  Link link = Link::filtered;
  const bpf_program* program = nullptr;
  for (packet::Frame& frame : frames) {
    if (frame.link != link) program = program_for(link = frame.link);
    const pcap_pkthdr header{.ts = {}, .caplen = frame.captured_bytes, .len = frame.wire_bytes};
    if (program == nullptr || pcap_offline_filter(program, &header, bytes + frame.offset) != 0) continue;
    frame.link = Link::filtered;
    frame.time = no_time;
    frame.captured_bytes = 0;
  }
}

}  // namespace wiremill::capture
