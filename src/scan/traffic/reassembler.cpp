#include "scan/traffic/reassembler.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace wiremill::scanning {
namespace {

namespace tcp = packet::tcp;

/// Beyond any real receive window. A segment further off belongs to another connection, or to none.
constexpr i64 max_distance = i64{64} << 20;

/// A stream without a SYN waits for this many segments or this long, in case earlier ones are still to come.
constexpr std::size_t segments_before_origin = 32;
constexpr Nanoseconds wait_for_origin = 2 * one_second;

/// Longer than TCP ever waits to resend.
constexpr Nanoseconds long_silence = 180 * one_second;

/// With room for the vector to grow, and for the index.
constexpr std::size_t bytes_per_stream = 2 * sizeof(Stream) + 32;

void set_origin(Stream& stream, i64 position) {
  stream.origin = stream.front.next = position;
  stream.has_origin = true;
}

bool fits(const Stream& stream, i64 position) {
  return std::abs(position - stream.furthest) <= max_distance &&
         (!stream.has_origin || position >= stream.origin);
}

/// If its gaps are given up, and perhaps all of it.
bool may_lose_a_match(const Stream& stream, bool is_dropped) {
  return (stream.waiting && stream.has_origin) ||
         (is_dropped && !stream.has_ended && (stream.waiting || stream.front.tail_bytes != 0));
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
      const Nanoseconds now = segments[due]->payload.time;
      if (std::abs(now - waiting_since_) >= wait_for_origin) settle_origins(now);
      take(*segments[due], hashes_[due]);
      if (2 * larger(stream_charge_, waiting_charge_) > budget_) make_room(now);
    }
  }
  if (is_last) {
    for (Stream& stream : table_.streams) skip_gaps(stream);
  }
  chunks.finish();
  for (const u32 index : touched_) {
    Stream& stream = table_.streams[index];
    stream.order = Stream::no_order;
    keep_tail(stream.front);
    if (stream.waiting) stream.waiting->for_each_cursor([this](Cursor& cursor) { keep_tail(cursor); });
  }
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
  if (!is_reset && payload.length != 0) follow_new_connection(*stream, sequence, payload);
  stream->last_record = payload.record;
  stream->last_time = payload.time;
  stream->has_ended = stream->has_ended || (segment.tcp_flags & (tcp::fin | tcp::rst)) != 0;
  if (is_reset || (stream->rival && payload.length == 0)) return;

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
  break_off(stream.front);
  stream.order = Stream::no_order;
  stream.furthest = sequence;
  stream.rival.reset();
  stream.has_syn = stream.has_origin = stream.has_ended = false;
}

void Reassembler::synchronise(Stream& stream, u32 sequence, Nanoseconds time) {
  if (stream.has_origin) {
    const auto ahead = static_cast<i32>(sequence - static_cast<u32>(stream.origin));
    const bool is_own = stream.has_syn ? ahead == 0 : ahead <= 0 && -i64{ahead} <= max_distance;
    const Nanoseconds silence = time - stream.last_time;
    if (is_own && silence <= (stream.has_ended ? one_second : long_silence)) return;
    if (!stream.has_ended && silence <= long_silence) {
      // A receiver ignores it, unless the end of the old connection was missed. The next data will tell.
      stream.rival = sequence;
      return;
    }
    restart(stream, sequence);
  } else if (stream.waiting) {
    const i64 position = stream.position_of(sequence);
    if (!fits(stream, position) || position > stream.waiting->first_position()) restart(stream, sequence);
  }
  stream.has_syn = true;
  stream.last_time = time;
  set_origin(stream, stream.position_of(sequence));
  deliver_waiting(stream);
}

/// Ports are used again, and the capture may lack the old connection's end or the new one's start.
void Reassembler::follow_new_connection(Stream& stream, u32 sequence, const Stretch& payload) {
  const i64 ahead = stream.position_of(sequence) - stream.furthest;
  if (const std::optional<u32> first = stream.rival;
      first && std::cmp_less(sequence - *first, std::abs(ahead))) {
    restart(stream, *first);
    synchronise(stream, *first, payload.time);
  } else if (stream.has_origin && payload.time - stream.last_time > long_silence) {
    const bool keeps_alive = ahead == -1 && payload.length == 1;
    if (!keeps_alive && (stream.has_ended || ahead < 0)) restart(stream, sequence);
  }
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
  const auto known = static_cast<u32>(
      stream.has_origin ? std::clamp<i64>(stream.front.next - position, 0, payload.length) : 0);
  tally_.resent += known;
  if (known == payload.length) return;
  const Stretch fresh = payload.cut(known, payload.length);
  position += known;
  const bool is_due = stream.has_origin && position == stream.front.next;
  if (is_due && (!stream.waiting || position + fresh.length <= stream.waiting->first_position())) {
    deliver(stream, stream.front, fresh);
  } else {
    hold(stream, position, fresh);
  }
  if (stream.waiting) deliver_waiting(stream);
}

/// After a gap, only the bytes in which a match from the gap could end are kept. The rest is scanned now, so
/// a gap that is never filled costs next to nothing.
void Reassembler::hold(Stream& stream, i64 position, const Stretch& payload) {
  if (!stream.waiting) stream.waiting = std::make_unique<Waiting>();
  Waiting& waiting = *stream.waiting;
  waiting_charge_ -= waiting.charge();
  tally_.resent += waiting.add(position, payload, [&](i64 at, const Stretch& part, Cursor* cursor) {
    if (cursor != nullptr) {
      deliver(stream, *cursor, part);
    } else if (stream.has_origin && part.captured > overlap_) {
      Waiting::Held& head = waiting.hold(at, part.cut(0, overlap_));
      head.beyond = std::make_unique<Cursor>(Cursor{.next = at + overlap_, .tail = head.bytes});
      set_tail_bytes(*head.beyond, overlap_);
      deliver(stream, *head.beyond, part.cut(overlap_, part.length));
    } else {
      waiting.hold(at, part);
    }
  });
  waiting_charge_ += waiting.charge();
  if (!stream.has_origin && waiting.size() >= segments_before_origin)
    set_origin(stream, waiting.first_position());
}

/// Streams are in the order of their arrival, so those that have waited longest come first.
void Reassembler::settle_origins(Nanoseconds now) {
  for (; settled_ < table_.streams.size(); ++settled_) {
    Stream& stream = table_.streams[settled_];
    if (stream.has_origin || !stream.waiting) continue;
    waiting_since_ = stream.waiting->first().time;
    if (now - waiting_since_ < wait_for_origin) return;
    set_origin(stream, stream.waiting->first_position());
    deliver_waiting(stream);
  }
  waiting_since_ = now;
}

void Reassembler::deliver(Stream& stream, Cursor& cursor, const Stretch& payload) {
  if (payload.captured != 0) {
    if (cursor.chunk == Cursor::no_chunk) {
      if (stream.order == Stream::no_order) {
        touched_.push_back(&stream - table_.streams.data());
        stream.order = payload.record;
      }
      cursor.chunk = chunks_->open(stream.key, cursor.next - stream.origin, stream.order, cursor.tail);
    }
    chunks_->append(cursor.chunk, payload);
    set_tail_bytes(cursor, smaller(overlap_, cursor.tail_bytes + payload.captured));
  }
  cursor.next += payload.length;
  if (payload.captured == payload.length) return;
  tally_.lose(Loss::not_captured, payload.length - payload.captured);
  break_off(cursor);
}

void Reassembler::deliver_waiting(Stream& stream) {
  if (!stream.waiting || !stream.has_origin) return;
  Waiting& waiting = *stream.waiting;
  waiting_charge_ -= waiting.charge();
  while (!waiting.empty() && waiting.first_position() == stream.front.next) {
    Waiting::Held held = waiting.pop();
    deliver(stream, stream.front, held.stretch);
    chunks_->keep(std::move(held.bytes));
    if (!held.beyond) continue;
    break_off(stream.front);
    stream.front = std::move(*held.beyond);
  }
  waiting_charge_ += waiting.charge();
  if (waiting.empty()) stream.waiting.reset();
}

/// Stops waiting for what is missing.
void Reassembler::skip_gaps(Stream& stream) {
  if (stream.waiting && !stream.has_origin) set_origin(stream, stream.waiting->first_position());
  while (stream.has_origin && stream.front.next < stream.furthest) {
    const i64 position = stream.waiting ? stream.waiting->first_position() : stream.furthest;
    if (position != stream.front.next) break_off(stream.front);
    tally_.lose(Loss::missing_from_stream, position - std::exchange(stream.front.next, position));
    deliver_waiting(stream);
  }
}

/// No match may span this place.
void Reassembler::break_off(Cursor& cursor) {
  set_tail_bytes(cursor, 0);
  cursor = {.next = cursor.next};
}

void Reassembler::set_tail_bytes(Cursor& cursor, u32 bytes) {
  stream_charge_ = stream_charge_ + bytes - std::exchange(cursor.tail_bytes, bytes);
}

/// Each of the two charges may take half of the budget. One that has done so is cut by a third.
void Reassembler::make_room(Nanoseconds now) {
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
    if (now - stream.last_time < long_silence && may_lose_a_match(stream, is_crowded))
      ++tally_.streams_forgotten;
    skip_gaps(stream);
    if (!is_crowded) continue;
    stream_charge_ -= bytes_per_stream + stream.front.tail_bytes;
    is_dropped[index] = true;
  }
  if (!is_crowded) return;
  table_.remove_if([&](const Stream& stream) { return is_dropped[&stream - table_.streams.data()]; });
  settled_ = 0;
  touched_.clear();
  for (u32 index = 0; index < table_.streams.size(); ++index) {
    if (table_.streams[index].order != Stream::no_order) touched_.push_back(index);
  }
}

void Reassembler::keep_tail(Cursor& cursor) {
  if (cursor.chunk == Cursor::no_chunk) return;
  const Chunks::Chunk& chunk = chunks_->all()[std::exchange(cursor.chunk, Cursor::no_chunk)];
  cursor.tail.clear();
  cursor.tail.reserve(cursor.tail_bytes);
  chunks_->visit(chunk, chunk.size - cursor.tail_bytes, cursor.tail_bytes, [&](const Extent& extent) {
    cursor.tail.insert(cursor.tail.end(), extent.begin(), extent.end());
  });
}

}  // namespace wiremill::scanning
