#include "scan/traffic/defragmenter.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace wiremill::scanning {
namespace {

using namespace packet;

/// As in Linux. Later, the identifier may name another datagram.
constexpr Nanoseconds timeout = 30 * one_second;
constexpr std::size_t remembered_closers = 16;
constexpr std::size_t datagram_charge = 256;

/// A header whose length is zero, which means "as long as the frame".
std::vector<u8> bare_header(u8 version, u8 protocol, const std::array<u8, 32>& addresses) {
  std::vector<u8> header(version == 4 ? fixed_ip_bytes<4> : fixed_ip_bytes<6>);
  header[0] = version == 4 ? 0x45 : 0x60;
  header[version == 4 ? 9 : 6] = protocol;
  const int address_bytes = version == 4 ? 8 : 32;
  std::copy_n(addresses.begin(), address_bytes, header.end() - address_bytes);
  return header;
}

std::size_t hash_of(const Stretch& stretch) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(stretch.bytes), stretch.captured});
}

}  // namespace

std::optional<Defragmenter::Fragment> Defragmenter::outermost_fragment(const OwnFrame& own) {
  const DecodeOptions options;
  HeaderCursor cursor = start_of(own.bytes.data(), own.frame);
  Path path;
  if (find_ip(cursor, layer_of_link(own.frame.link), path) != Skip::none) return std::nullopt;
  while (cursor.has(1)) {
    IpHeader ip{.version = static_cast<u8>(cursor.byte(0) >> 4)};
    HeaderCursor header = cursor;
    if ((ip.version != 4 && ip.version != 6) || read_fixed_ip(cursor, ip) != Skip::none) break;
    while (ip.traits == 0 && at_extension(ip, true)) {
      header = cursor;
      if (read_extension(cursor, ip) != Skip::none) return std::nullopt;
    }
    if (cursor.at > cursor.true_end) break;
    if (ip.traits != 0) {
      const u32 at = smaller(cursor.at, own.frame.captured_bytes);
      Fragment fragment{
          .key = {.id = ip.fragment_id, .version = ip.version},
          .protocol = ip.protocol,
          .offset = ip.fragment_offset,
          .is_last = (ip.version == 4 ? header.byte(6) & 0x20 : header.byte(3) & 1) == 0,
          .stretch = {.bytes = own.bytes.data() + at,
                      .captured = smaller(cursor.true_bytes_left(), own.frame.captured_bytes - at),
                      .length = cursor.true_bytes_left(),
                      .time = own.frame.time,
                      .record = own.record}};
      std::copy_n(ip.addresses, ip.version == 4 ? 8 : 32, fragment.key.addresses.begin());
      return fragment;
    }
    Transport transport;
    if (read_transport(cursor, ip, transport) != Skip::none ||
        !detail::enter_tunnel(cursor, ip, transport, options, path))
      break;
  }
  return std::nullopt;
}

std::vector<OwnFrame> Defragmenter::take(std::vector<OwnFrame> frames) {
  for (OwnFrame& own : frames) {
    record_ = own.record;
    while (!datagrams_.empty() &&
           (charge_ > budget_ || own.frame.time - datagrams_.front().first_time > timeout))
      close(datagrams_.begin());
    settle();
    unsettled_.push_back(std::move(own));
    settle();
  }
  return std::exchange(whole_, {});
}

std::vector<OwnFrame> Defragmenter::finish(u64 record) {
  record_ = record;
  while (!datagrams_.empty()) {
    close(datagrams_.begin());
    settle();
  }
  return std::exchange(whole_, {});
}

void Defragmenter::settle() {
  while (!unsettled_.empty()) {
    for (OwnFrame& own : std::exchange(unsettled_, {})) {
      if (const std::optional<Fragment> fragment = outermost_fragment(own)) {
        add(*fragment);
      } else {
        whole_.push_back(std::move(own));
      }
    }
  }
}

/// A mirror port gives every packet twice, and the last copy must not start a datagram of its own.
bool Defragmenter::repeats_a_closer(const Fragment& fragment) const {
  return std::ranges::any_of(closers_, [&](const Closer& closer) {
    return closer.key == fragment.key && closer.offset == fragment.offset &&
           fragment.stretch.time - closer.time < one_second && closer.hash == hash_of(fragment.stretch);
  });
}

void Defragmenter::add(const Fragment& fragment) {
  if (!places_.contains(fragment.key) && repeats_a_closer(fragment)) {
    tally_.resent += fragment.stretch.length;
    return;
  }
  const auto [entry, is_new] = places_.try_emplace(fragment.key);
  if (is_new) {
    entry->second =
        datagrams_.insert(datagrams_.end(), {.key = fragment.key, .first_time = fragment.stretch.time});
    charge_ += datagram_charge;
  }
  Datagram& datagram = *entry->second;
  const u32 end = fragment.offset + fragment.stretch.length;
  if (fragment.offset == 0) datagram.protocol = fragment.protocol;
  if (fragment.is_last && datagram.length == 0) datagram.length = end;
  datagram.furthest = larger(datagram.furthest, end);
  datagram.last_time = fragment.stretch.time;
  charge_ -= datagram.parts.charge();
  const u32 resent = datagram.parts.add(fragment.offset, fragment.stretch);
  charge_ += datagram.parts.charge();
  tally_.resent += resent;
  datagram.covered += fragment.stretch.length - resent;
  if (datagram.length == 0 || datagram.covered != datagram.furthest) return;
  close(entry->second);
  if (closers_.size() == remembered_closers) closers_.pop_front();
  closers_.push_back({.key = fragment.key,
                      .offset = fragment.offset,
                      .hash = hash_of(fragment.stretch),
                      .time = fragment.stretch.time});
}

void Defragmenter::close(Place datagram) {
  charge_ -= datagram_charge + datagram->parts.charge();
  std::vector<u8> bytes = bare_header(datagram->key.version, datagram->protocol, datagram->key.addresses);
  const auto header_bytes = static_cast<u32>(bytes.size());
  u32 length = 0;
  while (!datagram->parts.empty() && datagram->parts.first_position() == length) {
    const Waiting::Held part = datagram->parts.pop();
    if (bytes.size() == header_bytes + length)
      bytes.insert(bytes.end(), part.bytes.begin(), part.bytes.end());
    length += part.stretch.length;
  }
  tally_.lose(Loss::missing_fragments, datagram->furthest - length);
  if (length != 0) {
    unsettled_.push_back({.frame = {.time = datagram->last_time,
                                    .offset = 0,
                                    .captured_bytes = static_cast<u32>(bytes.size()),
                                    .wire_bytes = header_bytes + length,
                                    .link = Link::raw,
                                    .interface = 0},
                          .record = record_,
                          .bytes = std::move(bytes)});
  }
  places_.erase(datagram->key);
  datagrams_.erase(datagram);
}

}  // namespace wiremill::scanning
