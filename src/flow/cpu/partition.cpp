#include "flow/cpu/partition.hpp"

#include <new>

#include "core/prefetch.hpp"

namespace wiremill::flow::cpu {

std::span<const HeldPacket> Partition::begin_round() {
  for (const u32 slot : finished_slots_) table_.release(slot);
  finished_slots_.clear();
  finished_.clear();
  released_.swap(held_);
  held_.clear();
  return released_;
}

void Partition::fold(const Grouping& grouping, const Round& round, const ClientMemory& clients,
                     unsigned worker) {
  // Two dependent cache misses stand between a key and its flow, so each is started a few keys early.
  constexpr std::size_t entry_lead = 8;
  constexpr std::size_t flow_lead = 3;
  const auto groups = grouping.groups();
  table_.reserve(groups.size());
  for (std::size_t index = 0; index < groups.size(); ++index) {
    if (index + entry_lead < groups.size()) prefetch(table_.first_entry_for(groups[index + entry_lead].hash));
    if (index + flow_lead < groups.size()) {
      const u32 slot = table_.likely_slot(groups[index + flow_lead].hash);
      if (slot != FlowTable::no_slot) prefetch(table_.at(slot));
    }
    const Members ready = hold_back(groups[index].key, grouping.members(index), round);
    if (!ready.empty()) fold_key(groups[index], ready, round, clients, worker);
  }
}

Partition::Members Partition::hold_back(const FlowKey& key, Members members, const Round& round) {
  Nanoseconds next_time = members.back()->observation.time;
  const Nanoseconds horizon = round.horizon(next_time);
  std::size_t ready = members.size();
  while (ready > 0 && Round::must_wait(members[ready - 1]->observation, next_time, horizon)) {
    next_time = members[--ready]->observation.time;
  }
  for (const Member* member : members.subspan(ready)) {
    held_.push_back({.packet = {.key = key, .observation = member->observation}, .record = member->record});
    ++held_.back().packet.observation.rounds_held;
  }
  return members.first(ready);
}

void Partition::fold_key(const Grouping::Group& group, Members members, const Round& round,
                         const ClientMemory& clients, unsigned worker) {
  FlowTable::Entry& entry = table_.find(group.key, group.hash);
  u32 slot = entry.slot;
  if (slot == FlowTable::no_slot) {
    slot = open_row(group.key, *members.front(),
                    first_lifecycle(group.key, members.front()->observation, clients), worker);
  }
  Flow* flow = &table_.at(slot);
  const Rules rules = round.rules;
  for (const Member* member : members) {
    const Observation& packet = member->observation;
    Arrival arrival = Arrival::ordinary;
    if (!flow->life.take_if_routine(packet, rules)) {
      if (const EndReason cause = flow->life.boundary(packet, rules); cause != EndReason::none) {
        finish_row(slot, cause);
        slot = open_row(group.key, *member, flow->life.successor(cause, packet), worker);
        flow = &table_.at(slot);
      }
      arrival = flow->life.advance(packet);
    }
    flow->statistics.add(packet, arrival);
  }
  table_.link(entry, group.hash, slot, flow->life.last);
}

u32 Partition::open_row(const FlowKey& key, const Member& first, const Lifecycle& life, unsigned worker) {
  static constexpr Statistics no_packets;
  const u32 slot = table_.allocate(worker);
  new (&table_.at(slot)) Flow{.identity = Identity::opened_by(key, first.observation, first.record),
                              .life = life,
                              .statistics = no_packets};
  return slot;
}

void Partition::finish_row(u32 slot, EndReason cause) {
  Flow& flow = table_.at(slot);
  flow.identity.end_cause = cause;
  finished_.push_back({.first_record = flow.identity.first_record, .flow = &flow});
  finished_slots_.push_back(slot);
}

void Partition::sweep(const Round& round, const ClientMemory& clients) {
  table_.unlink_if([&](u32 slot, Nanoseconds last) {
    const EndReason cause = round.expiry(last);
    if (cause == EndReason::none) return false;
    // Neighbours opened together, and tend to end together.
    if (slot + 8 < table_.slot_count()) prefetch(table_.at(slot + 8).identity);
    finish_row(slot, cause);
    const Flow& flow = table_.at(slot);
    if (!round.is_last) clients.remember(flow.identity.key, flow.life.client, round.number);
    return true;
  });
}

}  // namespace wiremill::flow::cpu
