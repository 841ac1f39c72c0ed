#include "traffic/conversations.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <random>
#include <utility>

#include "capture/reader.hpp"
#include "packet/decode.hpp"

namespace wiremill::traffic {
namespace {

namespace protocol = packet::protocol;
using packet::tcp::ack;
using packet::tcp::fin;
using packet::tcp::psh;
using packet::tcp::syn;

constexpr Nanoseconds microsecond = 1000;
constexpr Nanoseconds millisecond = 1000 * microsecond;

constexpr int client = 0;
constexpr int server = 1;

class Script {
 public:
  Script(Wrapping wrapping, u16 client_port, u16 server_port)
      : wrapping_(wrapping), ports_{client_port, server_port} {
    const std::size_t outer = wrapping.vxlan ? vxlan(0, {}).size() : 0;
    conversation.source_at = outer + (wrapping.ipv6 ? 34 : 26);
    conversation.destination_at = outer + (wrapping.ipv6 ? 50 : 30);
  }

  void wait(Nanoseconds time) { now_ += time; }

  void send(int side, u8 protocol, const Bytes& body) {
    using Ends = std::array<const char*, 2>;
    const Ends ends =
        wrapping_.ipv6 ? Ends{"2001:db8::1", "2001:db8:1::2"} : Ends{"10.0.0.1", "198.51.100.7"};
    const u8 ttl = side == client ? 64 : 55;
    const Bytes packet =
        ip({.source = ends[side], .destination = ends[1 - side], .protocol = protocol, .ttl = ttl}, body);
    conversation.steps.push_back({.offset = now_,
                                  .frame = wrapping_.vxlan ? vxlan(7, ethernet(packet)) : ethernet(packet),
                                  .ip_bytes = static_cast<u32>(packet.size())});
  }

  void datagram(int side, u32 size) {
    send(side, protocol::udp, udp(ports_[side], ports_[1 - side], Bytes(size, 'x')));
  }

  void segment(int side, u8 flags, u32 size = 0) {
    send(side, protocol::tcp,
         tcp({.source_port = ports_[side],
              .destination_port = ports_[1 - side],
              .flags = flags,
              .sequence = sequence_[side],
              .acknowledged = (flags & ack) != 0 ? sequence_[1 - side] : 0,
              .option_words = 3},
             Bytes(size, 'x')));
    sequence_[side] += size + ((flags & (syn | fin)) != 0 ? 1 : 0);
  }

  void resend(int side, u32 size) {
    sequence_[side] -= size;
    segment(side, ack, size);
  }

  Conversation conversation;

 private:
  Wrapping wrapping_;
  std::array<u16, 2> ports_;
  std::array<u32, 2> sequence_{1000, 4'294'960'000};
  Nanoseconds now_ = 0;
};

u16 ephemeral_port(std::mt19937_64& random) { return 32768 + random() % 28000; }

Conversation fetch(Wrapping wrapping, std::mt19937_64& random, u64 segments, u64 segments_per_ack) {
  constexpr u32 full_segment = 1428;
  Script script(wrapping, ephemeral_port(random), random() % 4 == 0 ? 80 : 443);
  const auto round_trip = static_cast<Nanoseconds>(2 + random() % 80) * millisecond;
  script.segment(client, syn);
  script.wait(round_trip);
  script.segment(server, syn | ack);
  script.wait(100 * microsecond);
  script.segment(client, ack);
  script.segment(client, ack | psh, 100 + random() % 500);
  script.wait(round_trip);
  for (u64 sent = 1; sent <= segments; ++sent) {
    const u32 size = sent < segments ? full_segment : 1 + random() % full_segment;
    script.segment(server, sent < segments ? ack : ack | psh, size);
    script.wait(static_cast<Nanoseconds>(20 + random() % 400) * microsecond);
    if (random() % 100 == 0) script.resend(server, size);
    if (sent % segments_per_ack == 0) script.segment(client, ack);
  }
  script.wait(static_cast<Nanoseconds>(random() % 8000) * millisecond);
  script.segment(client, fin | ack);
  script.wait(round_trip);
  script.segment(server, fin | ack);
  script.segment(client, ack);
  return script.conversation;
}

Conversation look_up(Wrapping wrapping, std::mt19937_64& random) {
  Script script(wrapping, ephemeral_port(random), 53);
  script.datagram(client, 25 + random() % 40);
  script.wait(static_cast<Nanoseconds>(1 + random() % 40) * millisecond);
  script.datagram(server, 60 + random() % 200);
  return script.conversation;
}

Conversation ping(Wrapping wrapping) {
  Script script(wrapping, 0, 0);
  const u8 protocol = wrapping.ipv6 ? protocol::icmpv6 : protocol::icmp;
  for (int count = 0; count < 4; ++count) {
    script.send(client, protocol, icmp(wrapping.ipv6 ? 128 : 8, 0, zeros(56)));
    script.wait(12 * millisecond);
    script.send(server, protocol, icmp(wrapping.ipv6 ? 129 : 0, 0, zeros(56)));
    script.wait(988 * millisecond);
  }
  return script.conversation;
}

bool looks_like_a_tunnel(u16 source, u16 destination) {
  return (packet::usual_tunnels & tunnel_set(packet::tunnel_over_udp(source, destination))) != 0;
}

/// Whether the frame is whole, and its addresses lie where a Conversation expects them by default.
bool can_be_copied(std::string_view bytes, const packet::Frame& frame, const packet::Packet& packet) {
  const packet::FlowKey& key = packet.key;
  return packet.observation.skip == packet::Skip::none && frame.link == packet::Link::ethernet &&
         bytes.substr(12, 3) == hex("0800 45") && !packet.observation.has(packet::trait::fragment) &&
         bytes.substr(16, 2) != zeros(2) && 14 + packet.observation.ip_bytes <= bytes.size() &&
         (key.protocol() == protocol::tcp || key.protocol() == protocol::udp) &&
         !looks_like_a_tunnel(key.port(0), key.port(1)) && !looks_like_a_tunnel(key.port(1), key.port(0));
}

}  // namespace

std::vector<Conversation> everyday_conversations(Wrapping wrapping, u64 seed) {
  std::mt19937_64 random(seed);
  std::vector<Conversation> all{ping(wrapping)};
  all.back().weight = 20;
  for (int count = 0; count < 200; ++count) {
    all.push_back(look_up(wrapping, random));
    all.push_back(fetch(wrapping, random, 1 + random() % (u64{1} << random() % 9), 2));
  }
  return all;
}

std::vector<Conversation> downloads(Wrapping wrapping, u64 seed) {
  std::mt19937_64 random(seed);
  std::vector<Conversation> all(20);
  for (Conversation& download : all) download = fetch(wrapping, random, 200 + random() % 2000, 16);
  return all;
}

std::vector<Conversation> probes(Wrapping wrapping) {
  Script script(wrapping, 40000, 443);
  script.segment(client, syn);
  return {script.conversation};
}

std::vector<Conversation> recorded_conversations(const std::filesystem::path& folder) {
  struct Recording {
    Conversation conversation;
    Nanoseconds latest = 0;
    double bytes = 0;
  };
  std::map<u64, Recording> by_key;
  const auto record = [&](const capture::Part& part, unsigned) {
    for (const packet::Frame& frame : part.frames) {
      packet::Packet packet{};
      packet::decode(part.bytes + frame.offset, frame, {.tunnels = 0},
                     [&](const packet::Packet& decoded, packet::Datagrams) { packet = decoded; });
      const std::string_view bytes(reinterpret_cast<const char*>(part.bytes + frame.offset),
                                   frame.captured_bytes);
      if (!can_be_copied(bytes, frame, packet)) continue;
      Recording& recording = by_key[packet.key.hash(0)];
      std::vector<Step>& steps = recording.conversation.steps;
      const auto pause = std::clamp<Nanoseconds>(frame.time - std::exchange(recording.latest, frame.time), 0,
                                                 2 * one_second);
      steps.push_back({.offset = steps.empty() ? 0 : steps.back().offset + pause,
                       .frame = Bytes(bytes),
                       .ip_bytes = packet.observation.ip_bytes});
      recording.bytes += static_cast<double>(bytes.size());
    }
  };
  ThreadPool one_thread(1);
  capture::Reader reader(one_thread, {folder}, std::size_t{1} << 20, {});
  while (reader.read(1 << 20, record)) {
  }
  std::vector<Conversation> all;
  for (auto& [key, recording] : by_key) {
    recording.conversation.weight = std::pow(recording.bytes, 0.25);
    all.push_back(std::move(recording.conversation));
  }
  return all;
}

}  // namespace wiremill::traffic
