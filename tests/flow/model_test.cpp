// The features against their definitions, computed the slow way from lists of packets.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <random>
#include <set>

#include "support/flow_run.hpp"

namespace wiremill::test {
namespace {

struct Sent {
  Nanoseconds time;
  bool forward;
  u32 payload;
  u8 flags;
  u8 ttl;
  u8 option_words;
  u16 window;
};

using Packets = std::vector<Sent>;
using Samples = std::vector<long double>;
using Expected = std::map<std::string, std::optional<long double>>;

long double sum_of(const Samples& samples) { return std::accumulate(samples.begin(), samples.end(), 0.0L); }
long double seconds_between(const Sent& a, const Sent& b) {
  return static_cast<long double>(b.time - a.time) / second;
}
std::optional<long double> divide(long double a, long double b) {
  return b == 0 ? std::nullopt : std::optional(a / b);
}
u32 header_of(const Sent& packet) { return 20 + 4 * packet.option_words; }

template <class Measure>
Samples each(const Packets& packets, Measure measure) {
  Samples samples;
  for (const Sent& packet : packets) samples.push_back(std::invoke(measure, packet));
  return samples;
}

/// The longest stretches in which `joined` holds for each pair of neighbours.
template <class Joined>
std::vector<Packets> split(const Packets& packets, Joined joined) {
  std::vector<Packets> runs;
  for (const Sent& packet : packets) {
    if (runs.empty() || !joined(runs.back().back(), packet)) runs.emplace_back();
    runs.back().push_back(packet);
  }
  return runs;
}

void describe(Expected& row, const std::string& name, const Samples& samples) {
  for (const char* suffix : {"_min", "_max", "_mean", "_std"}) row[name + suffix];
  if (samples.empty()) return;
  const long double mean = sum_of(samples) / samples.size();
  long double squares = 0;
  for (const long double sample : samples) squares += (sample - mean) * (sample - mean);
  row[name + "_min"] = std::ranges::min(samples);
  row[name + "_max"] = std::ranges::max(samples);
  row[name + "_mean"] = mean;
  row[name + "_std"] = samples.size() > 1 ? std::sqrt(squares / (samples.size() - 1)) : 0;
}

void describe_scope(Expected& row, const std::string& scope, const Packets& packets, long double duration) {
  const Samples payloads = each(packets, &Sent::payload);
  const Samples sizes =
      each(packets, [](const Sent& packet) { return 20 + header_of(packet) + packet.payload; });
  Samples gaps;
  for (std::size_t at = 1; at < packets.size(); ++at)
    gaps.push_back(seconds_between(packets[at - 1], packets[at]));
  describe(row, scope + "payload_size", payloads);
  describe(row, scope + "ip_size", sizes);
  describe(row, scope + "iat", gaps);
  row[scope + "packets"] = packets.size();
  row[scope + "ip_bytes"] = sum_of(sizes);
  row[scope + "payload_bytes"] = sum_of(payloads);
  row[scope + "header_bytes"] = sum_of(each(packets, header_of));
  row[scope + "data_packets"] = packets.size() - std::ranges::count(payloads, 0);
  row[scope + "packets_per_second"] = divide(packets.size(), duration);
  row[scope + "payload_bytes_per_second"] = divide(sum_of(payloads), duration);
  for (int bit = 0; const char* flag : {"fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr"}) {
    row[scope + flag] = sum_of(each(packets, [&](const Sent& packet) { return packet.flags >> bit & 1; }));
    ++bit;
  }
}

void describe_direction(Expected& row, const Packets& all, bool forward, long double duration) {
  const std::string scope = forward ? "fwd_" : "bwd_";
  Packets own = all;
  std::erase_if(own, [&](const Sent& packet) { return packet.forward != forward; });
  describe_scope(row, scope, own, duration);
  const auto if_any = [&](auto value) {
    return own.empty() ? std::nullopt : std::optional<long double>(value());
  };
  row[scope + "ttl_min"] = if_any([&] { return std::ranges::min(each(own, &Sent::ttl)); });
  row[scope + "ttl_max"] = if_any([&] { return std::ranges::max(each(own, &Sent::ttl)); });
  row[scope + "header_size_min"] = if_any([&] { return std::ranges::min(each(own, header_of)); });
  row[scope + "initial_window"] = if_any([&] { return own.front().window; });

  const std::size_t subflows =
      split(all, [](const Sent& a, const Sent& b) { return b.time - a.time <= second; }).size();
  row["subflows"] = subflows;
  row[scope + "subflow_packets"] = divide(own.size(), subflows);
  row[scope + "subflow_bytes"] = divide(sum_of(each(own, &Sent::payload)), subflows);

  Packets data = all;
  std::erase_if(data, [](const Sent& packet) { return packet.payload == 0; });
  Samples counts;
  Samples bytes;
  Samples times;
  for (const Packets& run : split(data, [](const Sent& a, const Sent& b) {
         return a.forward == b.forward && b.time - a.time <= second;
       })) {
    if (run.size() < 4 || run.front().forward != forward) continue;
    counts.push_back(run.size());
    bytes.push_back(sum_of(each(run, &Sent::payload)));
    times.push_back(seconds_between(run.front(), run.back()));
  }
  row[scope + "bulks"] = counts.size();
  row[scope + "bulk_packets"] = sum_of(counts);
  row[scope + "bulk_bytes"] = sum_of(bytes);
  row[scope + "bulk_bytes_per_second"] = divide(sum_of(bytes), sum_of(times));
}

Expected features_of(const Packets& packets) {
  Expected row;
  const long double duration = seconds_between(packets.front(), packets.back());
  row["duration"] = duration;
  describe_scope(row, "", packets, duration);
  describe_direction(row, packets, true, duration);
  describe_direction(row, packets, false, duration);
  for (const std::string what : {"packets", "payload_bytes"}) {
    row["bwd_to_fwd_" + what] = divide(row["bwd_" + what].value_or(0), row["fwd_" + what].value_or(0));
  }
  const auto bursts =
      split(packets, [](const Sent& a, const Sent& b) { return b.time - a.time <= 5 * second; });
  Samples active;
  Samples idle;
  for (std::size_t at = 0; at < bursts.size(); ++at) {
    active.push_back(seconds_between(bursts[at].front(), bursts[at].back()));
    if (at > 0) idle.push_back(seconds_between(bursts[at - 1].back(), bursts[at].front()));
  }
  std::erase(active, 0);
  describe(row, "active", active);
  describe(row, "idle", idle);
  row["active_periods"] = active.size();
  row["idle_periods"] = idle.size();
  return row;
}

Packets random_packets(u64 seed) {
  std::mt19937_64 random(seed);
  // The thresholds themselves are among the gaps.
  const std::array<Nanoseconds, 6> pauses{second, second + 1, 5 * second, 5 * second + 1, 0, 40 * second};
  Packets packets(1 + random() % (u64{2} << seed % 9));
  Nanoseconds time = t0;
  bool forward = true;
  for (Sent& packet : packets) {
    packet = {.time = time,
              .forward = forward,
              .payload = random() % 4 == 0 ? 0 : static_cast<u32>(random() % 1400),
              .flags = static_cast<u8>(random() & ~u64{packet::tcp::syn}),
              .ttl = static_cast<u8>(random()),
              .option_words = static_cast<u8>(random() % 11),
              .window = static_cast<u16>(random())};
    time += random() % 9 == 0 ? pauses.at(random() % pauses.size())
                              : static_cast<Nanoseconds>(random() % (50 * ms));
    if (random() % 5 == 0) forward = !forward;
  }
  return packets;
}

Bytes frame_of(const Sent& packet) {
  Ip header{
      .source = "10.0.0.9", .destination = "10.0.0.2", .protocol = packet::protocol::tcp, .ttl = packet.ttl};
  if (!packet.forward) std::swap(header.source, header.destination);
  return ethernet(ip(header, tcp({.source_port = 7000,
                                  .destination_port = 7000,
                                  .flags = packet.flags,
                                  .window = packet.window,
                                  .option_words = packet.option_words},
                                 zeros(packet.payload))));
}

using Model = OnEachDevice;

TEST_P(Model, EveryFeatureEqualsItsDefinition) {
  settings.options.active_timeout = 0;
  settings.limits.round_records = 200;
  for (u64 seed = 0; seed < 60; ++seed) {
    const Packets packets = random_packets(seed);
    capture = CaptureWriter({.nanoseconds = true});
    for (const Sent& packet : packets) capture.add(packet.time, frame_of(packet));
    const std::vector<Row> actual = rows();
    ASSERT_EQ(actual.size(), 1);
    for (const auto& [name, value] : features_of(packets)) {
      const std::string& text = actual[0].at(name);
      ASSERT_EQ(text.empty(), !value) << name << ", seed " << seed;
      const auto expected = static_cast<double>(value.value_or(0));
      ASSERT_NEAR(text.empty() ? 0 : std::stod(text), expected, 1e-14 * expected + 1e-17)
          << name << ", seed " << seed;
    }
  }
}

TEST_P(Model, ATinyDeviationSurvivesALargeMean) {
  for (Nanoseconds count = 0; count < 3; ++count)
    capture.add(t0 + count * 100 * second + count / 2 * 2, Pair().datagram(up));
  EXPECT_DOUBLE_EQ(std::stod(rows().at(0).at("iat_std")), std::sqrt(2.0) * 1e-9);
}

TEST_P(Model, RetransmissionsAreTheSegmentsWithBytesSeenBefore) {
  for (u64 seed = 0; seed < 40; ++seed) {
    std::mt19937_64 random(seed);
    const auto initial = static_cast<u32>(-(random() % 3000));
    capture = CaptureWriter();
    capture.add(t0, Pair().segment(up, packet::tcp::syn, initial - 1));
    std::set<u32> seen;
    int resent = 0;
    int late = 0;
    // Windows of eight segments, each sent in any order and some twice, never leave more than four holes.
    for (u32 window = 0; window < 30; ++window) {
      std::vector<u32> order(8);
      std::iota(order.begin(), order.end(), window * 8);
      for (u64 repeats = random() % 3; repeats > 0; --repeats) order.push_back(order[random() % 8]);
      if (random() % 2 == 0) std::shuffle(order.begin(), order.end(), random);
      for (const u32 index : order) {
        resent += seen.contains(index) ? 1 : 0;
        late += !seen.contains(index) && seen.upper_bound(index) != seen.end() ? 1 : 0;
        seen.insert(index);
        capture.add(t0, Pair().segment(up, packet::tcp::ack, initial + 20 * index, 20));
      }
    }
    EXPECT_TRUE(rows_match(rows(), {{{"fwd_retransmissions", std::to_string(resent)},
                                     {"fwd_out_of_order", std::to_string(late)}}}))
        << seed;
  }
}

RUN_ON_EACH_DEVICE(Model);

}  // namespace
}  // namespace wiremill::test
