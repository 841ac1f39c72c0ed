#pragma once

#include "flow/client.hpp"
#include "flow/lifecycle.hpp"
#include "flow/statistics.hpp"

namespace wiremill::flow {

/// What a row is given when it opens and when it ends.
struct Identity {
  FlowKey key;
  u64 first_record;  ///< The place of its earliest packet in the stream, which orders the rows.
  u16 icmp_type_and_code;
  EndReason end_cause;
  u8 opener;  ///< The side that sent its earliest packet.

  WIREMILL_HD static Identity opened_by(const FlowKey& key, const Observation& packet, u64 record) {
    return {.key = key,
            .first_record = record,
            .icmp_type_and_code = packet.window,
            .end_cause = EndReason::none,
            .opener = packet.side};
  }
};

/// One row in the making.
struct alignas(64) Flow {
  Identity identity;
  Lifecycle life;
  Statistics statistics;
};

/// One of a row's first packets. Words of 32 bits, so that it needs no padding.
class Step {
 public:
  Step() = default;
  WIREMILL_HD explicit Step(const Observation& packet)
      : time_low_(static_cast<u32>(packet.time)),
        time_high_(static_cast<u32>(packet.time >> 32)),
        size_and_side_(packet.ip_bytes << 1 | packet.side) {}

  [[nodiscard]] WIREMILL_HD Nanoseconds time() const { return Nanoseconds{time_high_} << 32 | time_low_; }
  [[nodiscard]] WIREMILL_HD i32 size() const { return static_cast<i32>(size_and_side_ >> 1); }
  [[nodiscard]] WIREMILL_HD u8 side() const { return size_and_side_ & 1; }

 private:
  u32 time_low_ = 0;
  u32 time_high_ = 0;
  u32 size_and_side_ = 0;
};

/// What a row keeps beside its Flow if the options ask for it: its first packet's addresses, then its steps.
struct Annex {
  bool has_link = false;
  u32 steps = 0;

  [[nodiscard]] WIREMILL_HD std::size_t bytes() const { return link_bytes() + steps * sizeof(Step); }

  [[nodiscard]] WIREMILL_HD packet::LinkAddresses* link_in(std::byte* memory) const {
    return has_link ? reinterpret_cast<packet::LinkAddresses*>(memory) : nullptr;
  }

  [[nodiscard]] WIREMILL_HD Step* steps_in(std::byte* memory) const {
    return reinterpret_cast<Step*>(memory + link_bytes());
  }

 private:
  [[nodiscard]] WIREMILL_HD std::size_t link_bytes() const {
    return has_link ? sizeof(packet::LinkAddresses) : 0;
  }
};

/// All that a row's columns come from.
struct Row {
  const Flow& flow;
  const packet::LinkAddresses* link = nullptr;
  const Step* steps = nullptr;
};

/// The client of a key that has no open row, as far as its first packet does not prove another.
WIREMILL_HD inline u8 guess_client(const FlowKey& key, const Observation& packet, const ClientMemory& clients,
                                   Convention convention) {
  if (packet.role != Role::unknown || convention == Convention::nfstream) return packet.side;
  u8 client = clients.recall(key);
  if (client == no_side && convention == Convention::native) client = client_by_ports(key);
  return client != no_side ? client : packet.side;
}

/// Whether guess_client would need to be told of this row's client after it has timed out.
WIREMILL_HD inline bool is_worth_remembering(const FlowKey& key, u8 client, Convention convention) {
  if (convention == Convention::native) return !key.is_icmp() && client_by_ports(key) != client;
  return convention == Convention::cicflowmeter && key.protocol() == packet::protocol::tcp;
}

}  // namespace wiremill::flow
