#pragma once

#include "flow/flow_state.hpp"

namespace wiremill::flow::cpu {

/// A flow that has had one packet. Scans and floods consist of these, and they take a seventh of the room.
struct alignas(64) LoneFlow {
  Identity identity;
  Observation packet;
  packet::LinkAddresses link;
  u8 guessed_client;
  Convention convention;

  [[nodiscard]] Lifecycle lifecycle() const {
    Lifecycle life = Lifecycle::opened_by(packet, identity.key.protocol(), guessed_client, convention);
    life.advance(packet);
    return life;
  }

  [[nodiscard]] Flow grown() const {
    Flow flow{.identity = identity, .life = lifecycle(), .statistics = {}};
    flow.statistics.add(packet, Arrival::ordinary);
    return flow;
  }
};

/// A flow's Annex lies right behind it.
inline std::byte* annex_of(const Flow& flow) {
  return reinterpret_cast<std::byte*>(const_cast<Flow*>(&flow) + 1);
}

struct FinishedRow {
  /// Twice the row's first record, plus one for a LoneFlow.
  u64 order;
  const void* row;

  FinishedRow() = default;
  explicit FinishedRow(const Flow& flow) : order(2 * flow.identity.first_record), row(&flow) {}
  explicit FinishedRow(const LoneFlow& flow) : order(2 * flow.identity.first_record + 1), row(&flow) {}

  [[nodiscard]] bool is_lone() const { return order % 2 == 1; }
  [[nodiscard]] const Flow& flow() const { return *static_cast<const Flow*>(row); }
  [[nodiscard]] const LoneFlow& lone() const { return *static_cast<const LoneFlow*>(row); }

  bool operator<(const FinishedRow& other) const { return order < other.order; }
};

}  // namespace wiremill::flow::cpu
