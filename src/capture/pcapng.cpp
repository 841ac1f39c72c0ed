#include <fmt/format.h>

#include <limits>
#include <utility>

#include "capture/format.hpp"
#include "wiremill/error.hpp"

namespace wiremill::capture {
namespace {

namespace block {
constexpr u32 section_header = 0x0a0d0d0a;
constexpr u32 interface = 1;
constexpr u32 obsolete_packet = 2;
constexpr u32 simple_packet = 3;
constexpr u32 enhanced_packet = 6;
}  // namespace block

constexpr u32 byte_order_magic = 0x1a2b3c4d;
constexpr std::size_t smallest_block = 12;
constexpr std::size_t max_interfaces = std::numeric_limits<u16>::max();

/// Turns an interface's timestamps into nanoseconds.
class Clock {
 public:
  /// Takes the if_tsresol option: a negative power of ten, or of two if the top bit is set.
  void set_resolution(u8 option) {
    const bool binary = (option & 0x80) != 0;
    ticks_per_second_ = 1;
    // Past 2^100 ticks a second, every timestamp is zero nanoseconds.
    for (int power = option & 0x7f; power > 0 && ticks_per_second_ >> 100 == 0; --power) {
      ticks_per_second_ *= binary ? 2 : 10;
    }
    whole_tick_ = one_second % ticks_per_second_ == 0 ? static_cast<u64>(one_second / ticks_per_second_) : 0;
  }

  void set_offset(i64 seconds) { offset_ = static_cast<__int128_t>(seconds) * one_second; }

  [[nodiscard]] Nanoseconds time_of(u64 ticks) const {
    const u128 elapsed = whole_tick_ != 0 ? static_cast<u128>(ticks) * whole_tick_
                                          : static_cast<u128>(ticks) * one_second / ticks_per_second_;
    const __int128_t time = static_cast<__int128_t>(elapsed) + offset_;
    return time >= 0 && time <= end_of_time ? static_cast<Nanoseconds>(time) : no_time;
  }

 private:
  u128 ticks_per_second_ = 1'000'000;
  __int128_t offset_ = 0;
  u64 whole_tick_ = 1000;  ///< Nanoseconds in a tick, or 0 if that is no whole number.
};

struct Interface {
  Clock clock;
  packet::Link link{};
  u32 snap_length = 0;
};

class Pcapng final : public Format {
 public:
  Walk walk(std::span<const u8> bytes, std::size_t from, std::size_t until,
            std::vector<Frame>& frames) const override {
    Walk walk{.next = from};
    std::shared_ptr<Pcapng> changed;
    const Pcapng* current = this;
    try {
      while (walk.next < until) {
        const std::span<const u8> rest = bytes.subspan(smaller(walk.next, bytes.size()));
        const std::size_t size = rest.size() < smallest_block ? smallest_block : current->block_size(rest);
        if (size > rest.size()) {
          walk.needed = walk.next + size;
          break;
        }
        const u32 type = current->word(rest, 0);
        if (type == block::section_header || type == block::interface) {
          if (!changed) current = (changed = std::make_shared<Pcapng>(*this)).get();
          changed->apply(type, rest.first(size));
        } else {
          current->read_packet(type, rest.first(size), walk.next, frames);
        }
        walk.next += size;
      }
    } catch (const FormatError& error) {
      walk.damage = error.what();
    }
    walk.format = std::move(changed);
    return walk;
  }

  [[nodiscard]] std::optional<std::size_t> guess_record(std::span<const u8> bytes,
                                                        u64 file_offset) const override {
    for (std::size_t at = -file_offset % 4; at + smallest_block <= bytes.size(); at += 4) {
      const u32 type = word(bytes, at);
      const std::size_t size = word(bytes, at + 4);
      if ((type == block::enhanced_packet || type == block::simple_packet) && size >= smallest_block &&
          size % 4 == 0 && at + size <= bytes.size() && word(bytes, at + size - 4) == size) {
        return at;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::set<packet::Link> links() const override { return links_; }
  [[nodiscard]] bool may_add_links() const override { return true; }

 private:
  [[nodiscard]] u32 word(std::span<const u8> bytes, std::size_t at) const {
    return load<u32>(bytes.data() + at, swapped_);
  }

  static bool section_is_swapped(std::span<const u8> bytes) {
    if (load<u32>(bytes.data() + 8, false) == byte_order_magic) return false;
    if (load<u32>(bytes.data() + 8, true) == byte_order_magic) return true;
    throw FormatError("a section header has no byte-order mark");
  }

  /// Checks the trailing copy of the size too, if `rest` reaches it.
  [[nodiscard]] std::size_t block_size(std::span<const u8> rest) const {
    const bool swapped = word(rest, 0) == block::section_header ? section_is_swapped(rest) : swapped_;
    const auto size = load<u32>(rest.data() + 4, swapped);
    if (size < smallest_block || size % 4 != 0 || size > max_record_bytes) {
      throw FormatError(fmt::format("a block claims {} bytes", size));
    }
    if (size <= rest.size() && load<u32>(rest.data() + size - 4, swapped) != size) {
      throw FormatError("a block's two lengths differ");
    }
    return size;
  }

  static void require_size(std::span<const u8> bytes, std::size_t size) {
    if (bytes.size() < size) throw FormatError("a block is too short for what it holds");
  }

  void apply(u32 type, std::span<const u8> bytes) {
    if (type == block::interface) {
      add_interface(bytes);
      return;
    }
    require_size(bytes, 28);
    swapped_ = section_is_swapped(bytes);
    interfaces_.clear();
    if (const auto major = load<u16>(bytes.data() + 12, swapped_); major != 1) {
      throw FormatError(fmt::format("a section is of pcapng version {}, not 1", major));
    }
  }

  void add_interface(std::span<const u8> bytes) {
    constexpr u16 resolution_option = 9;
    constexpr u16 offset_option = 14;
    require_size(bytes, 20);
    if (interfaces_.size() == max_interfaces) {
      throw FormatError(fmt::format("a section has more than {} interfaces", max_interfaces));
    }
    Interface interface{.link = static_cast<packet::Link>(load<u16>(bytes.data() + 8, swapped_)),
                        .snap_length = word(bytes, 12)};
    for (std::size_t at = 16; at + 8 <= bytes.size();) {
      const auto code = load<u16>(bytes.data() + at, swapped_);
      const auto size = load<u16>(bytes.data() + at + 2, swapped_);
      if (code == 0) break;
      require_size(bytes, at + 8 + size);
      const u8* value = bytes.data() + at + 4;
      if (code == resolution_option && size == 1) interface.clock.set_resolution(*value);
      if (code == offset_option && size == 8) interface.clock.set_offset(load<i64>(value, swapped_));
      at += 4 + round_up(size, 4);
    }
    interfaces_.push_back(interface);
    links_.insert(interface.link);
  }

  [[nodiscard]] const Interface& interface_at(u32 index) const {
    if (index >= interfaces_.size()) {
      throw FormatError(fmt::format("a packet names interface {}, which is not declared", index));
    }
    return interfaces_[index];
  }

  void read_packet(u32 type, std::span<const u8> bytes, std::size_t offset,
                   std::vector<Frame>& frames) const {
    if (type == block::enhanced_packet || type == block::obsolete_packet) {
      require_size(bytes, 32);
      const u32 index =
          type == block::enhanced_packet ? word(bytes, 8) : load<u16>(bytes.data() + 8, swapped_);
      const Interface& interface = interface_at(index);
      const u32 captured = word(bytes, 20);
      require_size(bytes, std::size_t{32} + captured);
      frames.emplace_back() = {.time = interface.clock.time_of(u64{word(bytes, 12)} << 32 | word(bytes, 16)),
                               .offset = static_cast<u32>(offset + 28),
                               .captured_bytes = captured,
                               .wire_bytes = larger(word(bytes, 24), captured),
                               .link = interface.link,
                               .interface = static_cast<u16>(index)};
    } else if (type == block::simple_packet) {
      require_size(bytes, 16);
      const Interface& interface = interface_at(0);
      const u32 wire = word(bytes, 8);
      u32 captured = smaller(wire, static_cast<u32>(bytes.size() - 16));
      if (interface.snap_length != 0) captured = smaller(captured, interface.snap_length);
      frames.push_back({.time = 0,  // This block has no timestamp.
                        .offset = static_cast<u32>(offset + 12),
                        .captured_bytes = captured,
                        .wire_bytes = wire,
                        .link = interface.link,
                        .interface = 0});
    }
  }

  bool swapped_ = false;
  std::vector<Interface> interfaces_;  ///< Of the current section.
  std::set<packet::Link> links_;
};

}  // namespace

std::optional<FileStart> recognise_pcapng(std::span<const u8> start) {
  if (start.size() < smallest_block || load<u32>(start.data(), false) != block::section_header ||
      (load<u32>(start.data() + 8, false) != byte_order_magic &&
       load<u32>(start.data() + 8, true) != byte_order_magic)) {
    return std::nullopt;
  }
  return FileStart{.format = std::make_shared<Pcapng>(), .first_record = 0};
}

}  // namespace wiremill::capture
