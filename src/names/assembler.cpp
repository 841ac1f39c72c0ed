#include "names/assembler.hpp"

#include <algorithm>
#include <utility>

#include "names/quic.hpp"

namespace wiremill::names {
namespace {

// Each piece is charged its size and this much, which bounds both memory and the number of attempts to parse.
constexpr std::size_t piece_charge = 512;
constexpr std::size_t max_message_charge = std::size_t{512} << 10;
/// Beyond it, the oldest message is given up.
constexpr std::size_t max_total_charge = std::size_t{32} << 20;

std::size_t bucket_of(u64 sender) { return sender >> 49; }

}  // namespace

Assembler::Place Assembler::find(u64 sender) {
  const auto found = by_sender_.find(sender);
  return found == by_sender_.end() ? messages_.end() : found->second;
}

Assembler::Place Assembler::open(u64 sender, const Piece& piece, std::string_view id) {
  ++counts_[bucket_of(sender)];
  return by_sender_[sender] = messages_.insert(
             messages_.end(), {.sender = sender,
                               .protocol = piece.protocol,
                               .first_sequence = piece.protocol == Protocol::quic ? 0 : piece.sequence,
                               .connection_id = std::string(id)});
}

void Assembler::close(Place message) {
  --counts_[bucket_of(message->sender)];
  charged_ -= message->charged;
  by_sender_.erase(message->sender);
  messages_.erase(message);
}

/// Returns whether there is more to parse.
bool Assembler::add(Message& message, u32 offset, std::string_view bytes) {
  if (offset >= Reassembly::max_bytes) return false;
  message.charged += bytes.size() + piece_charge;
  charged_ += bytes.size() + piece_charge;
  return message.bytes.add(offset, bytes);
}

bool Assembler::add_earlier_segments(Message& message, u64 record) {
  bool grew = false;
  for (const std::unique_ptr<Notes>& notes : recent_) {
    for (std::size_t index = 0; index < notes->senders.size(); ++index) {
      if ((notes->senders[index] & ~opens_bit) != message.sender) continue;
      const Piece& piece = notes->pieces[index];
      if (piece.record < record && record - piece.record <= look_back_records)
        grew = add(message, piece.sequence - message.first_sequence, notes->bytes_of(piece)) || grew;
    }
  }
  return grew;
}

/// A segment that looks like a start may be a repeat, a further record of the hello, or too short to tell.
bool Assembler::belongs_to(const Message& message, const Piece& piece) {
  constexpr u32 telling_bytes = 6;
  return piece.sequence - message.first_sequence <=
         (piece.size < telling_bytes ? Reassembly::max_bytes : message.bytes.start().size());
}

void Assembler::take(const Notes& notes, std::size_t index) {
  const u64 sender = notes.senders[index] & ~opens_bit;
  const Piece& piece = notes.pieces[index];
  auto message = find(sender);
  bool is_new = false;
  if (piece.role == Piece::Role::opens) {
    const bool goes_on = message != messages_.end() && message->connection_id == notes.id_of(piece) &&
                         (piece.protocol == Protocol::quic || belongs_to(*message, piece));
    if (!goes_on && message != messages_.end()) close(message);
    if (!goes_on) message = open(sender, piece, notes.id_of(piece));
    is_new = !goes_on;
  }
  if (message == messages_.end()) return;

  bool grew = false;
  if (piece.role != Piece::Role::sealed) {
    grew = add(*message, piece.sequence - message->first_sequence, notes.bytes_of(piece));
  } else if (const auto frames = open_initials(notes.bytes_of(piece), message->connection_id)) {
    for (const CryptoFrame& frame : *frames)
      grew = add(*message, smaller<u64>(frame.offset, Reassembly::max_bytes), frame.bytes) || grew;
  }
  if (is_new && piece.protocol != Protocol::quic) grew = add_earlier_segments(*message, piece.record) || grew;

  const Parsed parsed = grew ? parse(message->protocol, message->bytes.start()) : Parsed{.wants_more = true};
  if (parsed.finding && !(parsed.wants_more && std::exchange(message->told_partly, true)))
    notes.findings->add(piece.record, *parsed.finding);
  if (!parsed.wants_more || message->charged > max_message_charge) close(message);
  while (charged_ > max_total_charge) close(messages_.begin());
}

void Assembler::follow(std::unique_ptr<Notes> given, std::vector<std::unique_ptr<Notes>>& spent) {
  Notes& notes = *recent_.emplace_back(std::move(given));
  std::vector<Findings::Item>& items = notes.findings->items;
  const auto own = std::ssize(items);
  for (std::size_t index = 0; index < notes.pieces.size(); ++index) {
    // Reading a piece means a miss in this core's cache, so the senders go first.
    if (counts_[bucket_of(notes.senders[index])] != 0 || (notes.senders[index] & opens_bit) != 0)
      take(notes, index);
  }
  std::ranges::inplace_merge(items, items.begin() + own, {}, &Findings::Item::record);
  while (recent_.front()->end_record + look_back_records <= notes.end_record) {
    spent.push_back(std::move(recent_.front()));
    recent_.pop_front();
  }
}

}  // namespace wiremill::names
