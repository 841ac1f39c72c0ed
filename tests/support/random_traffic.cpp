#include "support/random_traffic.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "support/flow_run.hpp"

namespace wiremill::test {
namespace {

namespace protocol = packet::protocol;

class Maker {
 public:
  explicit Maker(const TrafficMix& mix)
      : mix_(mix), random_(mix.seed), sequences_(mix.keys, {4'294'900'000, 7}) {}

  std::vector<TimedFrame> make() {
    while (frames_.size() < mix_.packets) {
      if (one_in(mix_.packets_per_pause))
        now_ += static_cast<Nanoseconds>(random_() % (one_in(8) ? 200'000 : 8000)) * ms;
      const auto key =
          static_cast<u32>(one_in(2) ? random_() % smaller(mix_.keys, 2U) : random_() % mix_.keys);
      const bool from_client = one_in(2);
      // Runs in one direction make bulks.
      for (u64 run = 1 + random_() % 6; run > 0; --run) add_packet(key, from_client);
    }
    return frames_;
  }

 private:
  bool one_in(u64 chances) { return random_() % chances == 0; }

  void add(const Bytes& frame) {
    now_ += 1 + static_cast<Nanoseconds>(random_() % (2 * ms));
    frames_.push_back({.time = now_, .frame = frame});
  }

  void add_packet(u32 key, bool from_client) {
    const Pair pair{.client_port = static_cast<u16>(2000 + key),
                    .server_port = static_cast<u16>(key % 3 == 0 ? 443 : 9000)};
    const std::size_t size = one_in(4) ? 0 : random_() % 200;
    switch (key % 8) {
      case 1: add(pair.datagram(from_client, size)); break;
      case 3: add(vxlan(key, pair.datagram(from_client, size))); break;
      case 5:
        add(Pair::wrap(from_client, protocol::icmp, icmp(one_in(2) ? 8 : random_() % 4, 0, zeros(size))));
        break;
      case 6: add_fragments(pair, from_client); break;
      case 7: add(ethernet_with(hex("0806") + zeros(28))); break;
      default: add_segment(pair, sequences_[key][from_client ? 0 : 1], from_client, size);
    }
  }

  void add_segment(const Pair& pair, u32& next, bool from_client, std::size_t size) {
    const u8 flags = one_in(150) ? static_cast<u8>(random_()) : packet::tcp::ack;
    if (one_in(40)) next += random_() % 500;
    const u32 sequence =
        one_in(20) ? next - static_cast<u32>(random_() % 900) : std::exchange(next, next + size);
    add(pair.segment(from_client, flags, sequence, size));
  }

  void add_fragments(const Pair& pair, bool from_client) {
    Ip header{.source = "2001:db8::1",
              .destination = "2001:db8::2",
              .protocol = protocol::udp,
              .fragment_id = ++fragment_id_};
    if (!from_client) std::swap(header.source, header.destination);
    const Bytes whole =
        from_client ? udp(pair.client_port, 53, zeros(100)) : udp(53, pair.client_port, zeros(100));
    std::array<Bytes, 2> pieces;
    header.fragment_offset = 64;
    pieces[0] = ethernet(ip(header, whole.substr(64)));
    header.fragment_offset = 0;
    header.more_fragments = true;
    pieces[1] = ethernet(ip(header, whole.substr(0, 64)));
    if (one_in(2)) std::swap(pieces[0], pieces[1]);
    add(pieces[0]);
    if (!one_in(20)) add(pieces[1]);
  }

  TrafficMix mix_;
  std::mt19937_64 random_;
  std::vector<std::array<u32, 2>> sequences_;
  std::vector<TimedFrame> frames_;
  Nanoseconds now_ = t0;
  u16 fragment_id_ = 0;
};

}  // namespace

std::vector<TimedFrame> random_traffic(const TrafficMix& mix) { return Maker(mix).make(); }

void shuffle_locally(std::vector<TimedFrame>& frames, u64 seed, std::size_t reach) {
  std::mt19937_64 random(seed);
  for (auto begin = frames.begin(); begin != frames.end();) {
    auto end = begin + 1;
    for (u64 more = random() % reach; more > 0 && end != frames.end() && end->time - begin->time <= second;
         --more)
      ++end;
    std::shuffle(begin, end, random);
    begin = end;
  }
}

Bytes capture_of(const std::vector<TimedFrame>& frames, bool pcapng) {
  CaptureWriter writer({.pcapng = pcapng, .nanoseconds = true});
  for (const auto& [time, frame] : frames) writer.add(time, frame);
  return writer.bytes();
}

}  // namespace wiremill::test
