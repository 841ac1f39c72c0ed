#include "scan/traffic/reassembler.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace wiremill::scanning {
namespace {

namespace tcp = packet::tcp;

/// Beyond any real receive window. A segment further off belongs to another connection, or to none.
constexpr i64 max_distance = i64{64} << 20;

/// A stream without a SYN waits for this many segments, in case earlier ones are still to come.
constexpr std::size_t segments_before_origin = 32;

/// With room for the vector to grow, and for the index.
constexpr std::size_t bytes_per_stream = 2 * sizeof(Stream) + 32;

void set_origin(Stream& stream, i64 position) {
  stream.origin = stream.next = position;
  stream.has_origin = true;
}

bool fits(const Stream& stream, i64 position) {
  return std::abs(position - stream.furthest) <= max_distance &&
         (!stream.has_origin || position >= stream.origin);
}

}  // namespace

void Reassembler::run(std::span<const Segment* const> segments, bool is_last, Chunks& chunks) {
  constexpr std::size_t ahead = 8;
  chunks_ = &chunks;
  hashes_.resize(segments.size());
  for (std::size_t index = 0; index < segments.size() + 2 * ahead; ++index) {
    if (index + ahead < segments.size()) prefetch(*segments[index + ahead]);
    if (index < segments.size()) table_.prefetch_slot(hashes_[index] = table_.hash_of(segments[index]->key));
    if (index - ahead < segments.size()) table_.prefetch_stream(hashes_[index - ahead]);
    if (const std::size_t due = index - 2 * ahead; due < segments.size()) {
      take(*segments[due], hashes_[due]);
      if (2 * larger(stream_charge_, waiting_charge_) > budget_) make_room(segments[due]->payload.time);
    }
  }
  if (is_last) {
    for (Stream& stream : table_.streams) skip_gaps(stream);
  }
  chunks.finish();
  for (const u32 index : touched_) keep_tail(table_.streams[index]);
  touched_.clear();
  if (is_last) table_ = StreamTable(0);
}

void Reassembler::take(const Segment& segment, u32 hash) {
  // A reset's payload is a remark, and no part of the stream.
  const bool is_reset = (segment.tcp_flags & tcp::rst) != 0;
  if (segment.key.protocol() != packet::protocol::tcp || is_reset) take_alone(segment);
  if (segment.key.protocol() != packet::protocol::tcp) return;
  const bool is_syn = (segment.tcp_flags & tcp::syn) != 0;
  const u32 sequence = segment.sequence + (is_syn ? 1 : 0);
  Stretch payload = segment.payload;
  Stream* stream = table_.find(segment.key, hash);
  if (stream == nullptr && (is_reset || (!is_syn && payload.length == 0))) return;
  if (stream == nullptr) stream = &open(segment.key, hash, sequence);
  if (is_syn && !is_reset) synchronise(*stream, sequence, payload.time);
  stream->last_record = payload.record;
  stream->last_time = payload.time;
  stream->has_ended = stream->has_ended || (segment.tcp_flags & (tcp::fin | tcp::rst)) != 0;
  if (is_reset) return;

  const i64 position = stream->position_of(sequence);
  if (fits(*stream, position)) {
    place(*stream, position, payload);
    return;
  }
  const i64 early = stream->origin - position;
  const bool keeps_alive = stream->has_origin && early == 1 && payload.length == 1;
  if (keeps_alive) tally_.resent += 1;
  if (keeps_alive || payload.length == 0) return;
  if (stream->has_origin && early > 0 && std::cmp_less(early, payload.length) &&
      fits(*stream, stream->origin)) {
    place(*stream, stream->origin, payload.cut(early, payload.length));
    payload = payload.cut(0, early);
  }
  take_stray(segment.key, sequence, payload);
}

void Reassembler::take_alone(const Segment& segment) {
  const Stretch& payload = segment.payload;
  tally_.lose(Loss::not_captured, payload.length - payload.captured);
  if (payload.captured != 0) chunks_->append(chunks_->open(segment.key, 0, payload.record, {}), payload);
}

Stream& Reassembler::open(const packet::FlowKey& key, u32 hash, u32 sequence) {
  Stream& stream = table_.add(key, hash);
  stream.furthest = sequence;
  stream_charge_ += bytes_per_stream;
  return stream;
}

void Reassembler::restart(Stream& stream, u32 sequence) {
  skip_gaps(stream);
  break_off(stream);
  stream.furthest = sequence;
  stream.has_origin = stream.has_ended = false;
}

void Reassembler::synchronise(Stream& stream, u32 sequence, Nanoseconds time) {
  if (stream.has_origin) {
    const bool is_replayed = stream.has_ended && time - stream.last_time > one_second;
    const auto first_sequence = static_cast<u32>(stream.origin);
    if (sequence == first_sequence && !is_replayed) return;
    restart(stream, sequence);
  } else if (stream.waiting) {
    const i64 position = stream.position_of(sequence);
    if (!fits(stream, position) || position > stream.waiting->first_position()) restart(stream, sequence);
  }
  set_origin(stream, stream.position_of(sequence));
  deliver_waiting(stream);
}

/// Segments that do not fit their stream form a second one. They are scanned, and cannot disturb the first.
void Reassembler::take_stray(packet::FlowKey key, u32 sequence, const Stretch& payload) {
  key.path = 1;
  const u32 hash = table_.hash_of(key);
  Stream* stream = table_.find(key, hash);
  if (stream == nullptr) stream = &open(key, hash, sequence);
  if (!fits(*stream, stream->position_of(sequence))) restart(*stream, sequence);
  stream->last_record = payload.record;
  stream->last_time = payload.time;
  place(*stream, stream->position_of(sequence), payload);
}

void Reassembler::place(Stream& stream, i64 position, const Stretch& payload) {
  stream.furthest = larger(stream.furthest, position + payload.length);
  const auto known =
      static_cast<u32>(stream.has_origin ? std::clamp<i64>(stream.next - position, 0, payload.length) : 0);
  tally_.resent += known;
  if (known == payload.length) return;
  const Stretch fresh = payload.cut(known, payload.length);
  position += known;
  const bool is_due = stream.has_origin && position == stream.next;
  if (is_due && (!stream.waiting || position + fresh.length <= stream.waiting->first_position())) {
    deliver(stream, fresh);
  } else {
    hold(stream, position, fresh);
  }
  if (stream.waiting) deliver_waiting(stream);
}

void Reassembler::hold(Stream& stream, i64 position, const Stretch& payload) {
  if (!stream.waiting) stream.waiting = std::make_unique<Waiting>();
  waiting_charge_ -= stream.waiting->charge();
  tally_.resent += stream.waiting->add(position, payload);
  waiting_charge_ += stream.waiting->charge();
  if (!stream.has_origin && stream.waiting->size() >= segments_before_origin)
    set_origin(stream, stream.waiting->first_position());
}

void Reassembler::deliver(Stream& stream, const Stretch& payload) {
  if (payload.captured != 0) {
    if (!stream.extends_chunk) {
      const bool is_first = stream.chunk == Stream::no_chunk;
      if (is_first) touched_.push_back(&stream - table_.streams.data());
      const u64 order = is_first ? payload.record : chunks_->all()[stream.chunk].order;
      stream.chunk = chunks_->open(stream.key, stream.next - stream.origin, order, stream.tail);
      stream.extends_chunk = true;
    }
    chunks_->append(stream.chunk, payload);
    set_tail_bytes(stream, smaller(overlap_, stream.tail_bytes + payload.captured));
  }
  stream.next += payload.length;
  if (payload.captured == payload.length) return;
  tally_.lose(Loss::not_captured, payload.length - payload.captured);
  break_off(stream);
}

void Reassembler::deliver_waiting(Stream& stream) {
  if (!stream.waiting || !stream.has_origin) return;
  Waiting& waiting = *stream.waiting;
  waiting_charge_ -= waiting.charge();
  while (!waiting.empty() && waiting.first_position() == stream.next) {
    Waiting::Held held = waiting.pop();
    deliver(stream, held.stretch);
    chunks_->keep(std::move(held.bytes));
  }
  waiting_charge_ += waiting.charge();
  if (waiting.empty()) stream.waiting.reset();
}

/// Stops waiting for what is missing.
void Reassembler::skip_gaps(Stream& stream) {
  if (stream.waiting && !stream.has_origin) set_origin(stream, stream.waiting->first_position());
  while (stream.has_origin && stream.next < stream.furthest) {
    const i64 position = stream.waiting ? stream.waiting->first_position() : stream.furthest;
    if (position != stream.next) break_off(stream);
    tally_.lose(Loss::missing_from_stream, position - std::exchange(stream.next, position));
    deliver_waiting(stream);
  }
}

/// No match may span this place.
void Reassembler::break_off(Stream& stream) {
  stream.extends_chunk = false;
  stream.tail = {};
  set_tail_bytes(stream, 0);
}

void Reassembler::set_tail_bytes(Stream& stream, u32 bytes) {
  stream_charge_ = stream_charge_ + bytes - std::exchange(stream.tail_bytes, bytes);
}

/// Each of the two charges may take half of the budget. One that has done so is cut by a third.
void Reassembler::make_room(Nanoseconds now) {
  constexpr Nanoseconds recently = 120 * one_second;
  const bool is_crowded = 2 * stream_charge_ > budget_;
  std::vector<std::pair<u64, u32>> by_age;
  for (u32 index = 0; const Stream& stream : table_.streams) {
    // Streams that have ended are only kept to recognise resends, so they go first.
    constexpr u64 last_of_all = u64{1} << 63;
    if (is_crowded)
      by_age.emplace_back(stream.last_record | (stream.has_ended && !stream.waiting ? 0 : last_of_all),
                          index);
    if (!is_crowded && stream.waiting) by_age.emplace_back(stream.waiting->first().record, index);
    ++index;
  }
  std::ranges::sort(by_age);
  std::vector<bool> is_dropped(table_.streams.size());
  for (const auto& [age, index] : by_age) {
    if (3 * (is_crowded ? stream_charge_ : waiting_charge_) <= budget_) break;
    Stream& stream = table_.streams[index];
    skip_gaps(stream);
    if (!is_crowded) continue;
    if (!stream.has_ended && stream.tail_bytes != 0 && now - stream.last_time < recently)
      ++tally_.streams_forgotten;
    stream_charge_ -= bytes_per_stream + stream.tail_bytes;
    is_dropped[index] = true;
  }
  if (!is_crowded) return;
  table_.remove_if([&](const Stream& stream) { return is_dropped[&stream - table_.streams.data()]; });
  touched_.clear();
  for (u32 index = 0; index < table_.streams.size(); ++index) {
    if (table_.streams[index].chunk != Stream::no_chunk) touched_.push_back(index);
  }
}

void Reassembler::keep_tail(Stream& stream) {
  const Chunks::Chunk& chunk = chunks_->all()[std::exchange(stream.chunk, Stream::no_chunk)];
  if (!std::exchange(stream.extends_chunk, false)) return;
  stream.tail.clear();
  stream.tail.reserve(stream.tail_bytes);
  chunks_->visit(chunk, chunk.size - stream.tail_bytes, stream.tail_bytes, [&](std::span<const u8> bytes) {
    stream.tail.insert(stream.tail.end(), bytes.begin(), bytes.end());
  });
}

}  // namespace wiremill::scanning
