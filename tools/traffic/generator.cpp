#include "traffic/generator.hpp"

#include <cstring>
#include <queue>
#include <random>

#include "packet/packet.hpp"

namespace wiremill::traffic {
namespace {

constexpr Nanoseconds start_of_2026 = 1'767'225'600 * one_second;

class Stream {
 public:
  Stream(const Plan& plan, const Emit& emit) : plan_(plan), emit_(emit), writer_(plan.style) {}

  /// Counts a frame towards the capture's size, before it is written.
  void plan_for(const Bytes& frame) {
    planned_ += (plan_.style.pcapng ? 32 : 16) + smaller<std::size_t>(frame.size(), plan_.style.snap_length);
  }

  [[nodiscard]] bool has_room(double seconds) const {
    return static_cast<double>(planned_) < plan_.bytes && seconds < plan_.seconds;
  }

  void add(Nanoseconds time, const Bytes& frame, u32 ip_bytes) {
    writer_.add(time, frame);
    ++written_.packets;
    written_.ip_bytes += ip_bytes;
    if (writer_.bytes().size() < std::size_t{1} << 20) return;
    emit_(writer_.bytes());
    writer_.clear();
  }

  Written finish(u64 conversations) {
    emit_(writer_.bytes());
    written_.conversations = conversations;
    return written_;
  }

 private:
  const Plan& plan_;
  const Emit& emit_;
  CaptureWriter writer_;
  u64 planned_ = 0;
  Written written_;
};

Nanoseconds time_after(double seconds) {
  return start_of_2026 + static_cast<Nanoseconds>(seconds * one_second);
}

void add_to_word(Bytes& frame, std::size_t at, u32 amount) {
  u32 word = 0;
  std::memcpy(&word, &frame[at], sizeof word);
  word = __builtin_bswap32(__builtin_bswap32(word) + amount);
  std::memcpy(&frame[at], &word, sizeof word);
}

struct Copy {
  Nanoseconds due;
  Nanoseconds start;
  u32 number;
  u32 conversation;
  u32 step;

  auto operator<=>(const Copy&) const = default;
};

}  // namespace

Written generate(const std::vector<Conversation>& conversations, const Plan& plan, const Emit& emit) {
  std::vector<double> weights;
  weights.reserve(conversations.size());
  for (const Conversation& conversation : conversations) weights.push_back(conversation.weight);
  std::mt19937_64 random(plan.seed);
  std::discrete_distribution<u32> choose(weights.begin(), weights.end());
  std::exponential_distribution<double> pause(plan.rate);

  Stream stream(plan, emit);
  std::priority_queue<Copy, std::vector<Copy>, std::greater<>> running;
  Bytes frame;
  const auto play_until = [&](Nanoseconds time) {
    while (!running.empty() && running.top().due <= time) {
      Copy copy = running.top();
      running.pop();
      const Conversation& conversation = conversations[copy.conversation];
      const Step& step = conversation.steps[copy.step];
      frame = step.frame;
      // An odd multiplier gives each copy a different shift.
      for (const std::size_t at : {conversation.source_at, conversation.destination_at}) {
        add_to_word(frame, at, copy.number * 0x9e37'79b9U);
      }
      stream.add(copy.due, frame, step.ip_bytes);
      if (++copy.step == conversation.steps.size()) continue;
      copy.due = copy.start + conversation.steps[copy.step].offset;
      running.push(copy);
    }
  };

  u32 copies = 0;
  double seconds = 0;
  while (stream.has_room(seconds)) {
    const Nanoseconds now = time_after(seconds);
    play_until(now);
    const u32 chosen = choose(random);
    for (const Step& step : conversations[chosen].steps) stream.plan_for(step.frame);
    running.push({.due = now, .start = now, .number = copies++, .conversation = chosen, .step = 0});
    seconds += pause(random);
  }
  play_until(end_of_time);
  return stream.finish(copies);
}

Written generate_one_flow(const Plan& plan, const Emit& emit) {
  constexpr u32 payload_bytes = 320;
  constexpr std::size_t sequence_at = 38;
  constexpr u32 link_bytes = 14;
  const auto segment = [](const char* from, const char* to, u16 source, u16 destination, u32 size) {
    return ethernet(
        ip({.source = from, .destination = to, .protocol = packet::protocol::tcp},
           tcp({.source_port = source, .destination_port = destination, .flags = packet::tcp::ack},
               zeros(size))));
  };
  Bytes data = segment("198.51.100.7", "10.0.0.1", 443, 40000, payload_bytes);
  const Bytes acknowledgement = segment("10.0.0.1", "198.51.100.7", 40000, 443, 0);
  std::mt19937_64 random(plan.seed);
  Stream stream(plan, emit);
  double seconds = 0;
  while (stream.has_room(seconds)) {
    const bool is_data = random() % 3 != 0;
    if (is_data && random() % 1000 != 0) add_to_word(data, sequence_at, payload_bytes);
    const Bytes& frame = is_data ? data : acknowledgement;
    stream.plan_for(frame);
    stream.add(time_after(seconds), frame, frame.size() - link_bytes);
    seconds += 1 / plan.rate;
  }
  return stream.finish(1);
}

}  // namespace wiremill::traffic
