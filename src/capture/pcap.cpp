#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "capture/format.hpp"
#include "core/prefetch.hpp"

namespace wiremill::capture {
namespace {

constexpr u32 micro_magic = 0xa1b2c3d4;
constexpr u32 nano_magic = 0xa1b23c4d;
constexpr u32 extended_magic = 0xa1b2cd34;  // Written by some routers; eight more bytes in each record.

// libpcap's own limit. Writers often exceed a smaller snap length that they declared.
constexpr u32 usual_max_captured = 262'144;

struct Magic {
  u32 number;
  bool swapped;
};

std::optional<Magic> magic_of(std::span<const u8> start) {
  if (start.size() < 4) return std::nullopt;
  for (const bool swapped : {false, true}) {
    const auto number = load<u32>(start.data(), swapped);
    if (number == micro_magic || number == nano_magic || number == extended_magic)
      return Magic{.number = number, .swapped = swapped};
  }
  return std::nullopt;
}

class Pcap final : public Format {
 public:
  Pcap(const u8* header, Magic magic, std::set<packet::Link> earlier_links)
      : swapped_(magic.swapped),
        header_bytes_(magic.number == extended_magic ? 24 : 16),
        tick_(magic.number == nano_magic ? 1 : 1000),
        max_captured_(std::clamp(load<u32>(header + 16, swapped_), usual_max_captured, max_record_bytes)),
        link_(static_cast<packet::Link>(load<u32>(header + 20, swapped_) & 0xffff)),
        links_(std::move(earlier_links)) {
    links_.insert(link_);
  }

  /// Goes on past further file headers, which `cat` leaves between the captures that it joins.
  Walk walk(std::span<const u8> bytes, std::size_t from, std::size_t until,
            std::vector<Frame>& frames) const override {
    std::shared_ptr<const Pcap> changed;
    for (const Pcap* current = this;; current = changed.get()) {
      Walk walk = current->swapped_ ? current->walk_in_order<true>(bytes, from, until, frames)
                                    : current->walk_in_order<false>(bytes, from, until, frames);
      walk.format = changed;
      if (walk.next >= until || walk.needed != 0 || !walk.damage.empty()) return walk;
      from = walk.next + file_header_bytes;
      if (from > bytes.size()) return {.next = walk.next, .needed = from, .format = changed};
      const auto header = bytes.subspan(walk.next);
      changed = std::make_shared<Pcap>(header.data(), magic_of(header).value_or(Magic{}), current->links_);
    }
  }

  [[nodiscard]] std::optional<std::size_t> guess_record(std::span<const u8> bytes,
                                                        u64 /*file_offset*/) const override {
    for (std::size_t at = 0; at + header_bytes_ <= bytes.size(); ++at) {
      // Both lengths are small, which few other bytes imitate.
      if ((load<u64>(bytes.data() + at + 8, swapped_) & 0xfff8'0000'fff8'0000) == 0 &&
          starts_a_chain(bytes, at))
        return at;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::set<packet::Link> links() const override { return links_; }
  [[nodiscard]] bool may_add_links() const override { return false; }

 private:
  struct Record {
    u32 seconds;
    u32 ticks;
    u32 captured;
    u32 wire;
  };

  static bool is_file_header(std::span<const u8> bytes) {
    const std::optional<Magic> magic = magic_of(bytes);
    return magic && load<u16>(bytes.data() + 4, magic->swapped) == 2;
  }

  static Record read_record(const u8* at, bool swapped) {
    return {.seconds = load<u32>(at, swapped),
            .ticks = load<u32>(at + 4, swapped),
            .captured = load<u32>(at + 8, swapped),
            .wire = load<u32>(at + 12, swapped)};
  }

  // The byte order is a constant here because it sits on the chain of loads that limits this loop.
  template <bool Swapped>
  Walk walk_in_order(std::span<const u8> bytes, std::size_t at, std::size_t until,
                     std::vector<Frame>& frames) const {
    const std::size_t header_bytes = header_bytes_;
    while (at < until) {
      const std::size_t data = at + header_bytes;
      if (data > bytes.size()) return {.next = at, .needed = data};
      prefetch_ahead(bytes.data() + at, 512);
      const Record record = read_record(bytes.data() + at, Swapped);
      if (record.captured == 0 || record.wire == 0) {
        if (is_file_header(bytes.subspan(at))) break;
        if ((record.seconds | record.ticks | record.captured | record.wire) == 0)
          return {.next = at, .damage = "zeros stand where a record should be"};
      }
      if (record.captured > max_captured_)
        return {.next = at, .damage = fmt::format("a record claims {} captured bytes", record.captured)};
      const std::size_t end = data + record.captured;
      if (end > bytes.size()) return {.next = at, .needed = end};
      frames.emplace_back() = {.time = record.seconds * one_second + record.ticks * tick_,
                               .offset = static_cast<u32>(data),
                               .captured_bytes = record.captured,
                               .wire_bytes = larger(record.wire, record.captured),
                               .link = link_,
                               .interface = 0};
      at = end;
    }
    return {.next = at};
  }

  [[nodiscard]] bool starts_a_chain(std::span<const u8> bytes, std::size_t at) const {
    constexpr int records_to_check = 4;
    constexpr i64 plausible_gap_seconds = 86'400;
    const i64 first_seconds = load<u32>(bytes.data() + at, swapped_);
    for (int checked = 0; checked < records_to_check; ++checked) {
      if (at + header_bytes_ > bytes.size()) return checked > 1;
      const Record record = read_record(bytes.data() + at, swapped_);
      if (record.captured == 0 || record.captured > record.wire || record.wire > max_captured_ ||
          record.ticks * tick_ >= one_second ||
          std::abs(record.seconds - first_seconds) > plausible_gap_seconds) {
        return false;
      }
      at += header_bytes_ + record.captured;
    }
    return true;
  }

  bool swapped_;
  u32 header_bytes_;
  Nanoseconds tick_;
  u32 max_captured_;
  packet::Link link_;
  std::set<packet::Link> links_;
};

}  // namespace

std::optional<FileStart> recognise_pcap(std::span<const u8> start) {
  const std::optional<Magic> magic = magic_of(start);
  if (!magic) return std::nullopt;
  if (start.size() < file_header_bytes)
    return FileStart{.format = nullptr, .first_record = file_header_bytes};
  return FileStart{.format = std::make_shared<Pcap>(start.data(), *magic, std::set<packet::Link>{}),
                   .first_record = file_header_bytes};
}

}  // namespace wiremill::capture
