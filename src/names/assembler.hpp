// The second pass, which sees the parts' notes in order and joins the messages that span packets.
#pragma once

#include <array>
#include <deque>
#include <list>
#include <memory>
#include <unordered_map>
#include <vector>

#include "names/notes.hpp"
#include "names/reassembly.hpp"

namespace wiremill::names {

class Assembler {
 public:
  /// A TCP segment may come this many records before the one that starts its message.
  static constexpr u64 look_back_records = 1024;

  /// Adds to the notes' findings. Notes that are no longer needed go to `spent`.
  void follow(std::unique_ptr<Notes> given, std::vector<std::unique_ptr<Notes>>& spent);

 private:
  struct Message {
    u64 sender = 0;
    Protocol protocol = Protocol::tls;
    u32 first_sequence = 0;
    std::string connection_id;
    Reassembly bytes;
    std::size_t charged = 0;  ///< Towards the limits.
    bool told_partly = false;
  };
  using Place = std::list<Message>::iterator;

  static bool belongs_to(const Message& message, const Piece& piece);
  Place find(u64 sender);
  Place open(u64 sender, const Piece& piece, std::string_view id);
  void close(Place message);
  bool add(Message& message, u32 offset, std::string_view bytes);
  bool add_earlier_segments(Message& message, u64 record);
  void take(const Notes& notes, std::size_t index);

  std::deque<std::unique_ptr<Notes>> recent_;
  std::list<Message> messages_;  ///< Oldest first.
  std::unordered_map<u64, Place> by_sender_;
  /// Messages by the top of their sender's hash: most pieces need look no further.
  std::vector<u16> counts_ = std::vector<u16>(1 << 15);
  std::size_t charged_ = 0;
};

}  // namespace wiremill::names
