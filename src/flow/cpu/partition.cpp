#include "flow/cpu/partition.hpp"

#include <new>

#include "core/prefetch.hpp"
#include "flow/cpu/store.hpp"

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
        add_finished(*flow, cause);
        finished_slots_.push_back(slot);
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
  if (const u32 next = table_.next_free_slot(); next != FlowTable::no_slot) prefetch(table_.at(next));
  new (&table_.at(slot)) Flow{.identity = Identity::opened_by(key, first.observation, first.record),
                              .life = life,
                              .statistics = no_packets};
  return slot;
}

void Partition::add_finished(Flow& flow, EndReason cause) {
  flow.identity.end_cause = cause;
  finished_.emplace_back() = {.first_record = flow.identity.first_record, .flow = &flow};
}

void Partition::sweep(const Round& round, const ClientMemory& clients) {
  constexpr std::size_t lead = 8;
  const std::size_t first = finished_slots_.size();
  table_.list_outside(round.surely_alive(), finished_slots_);
  std::size_t kept = first;
  for (std::size_t at = first; at < finished_slots_.size(); ++at) {
    if (at + lead < finished_slots_.size()) prefetch(table_.at(finished_slots_[at + lead]).identity);
    const u32 slot = finished_slots_[at];
    const EndReason cause = round.expiry(table_.last_time(slot));
    if (cause == EndReason::none) continue;
    finished_slots_[kept++] = slot;
    Flow& flow = table_.at(slot);
    add_finished(flow, cause);
    if (round.is_last) continue;
    clients.remember(flow.identity.key, flow.life.client, round.number);
    table_.unlink(Store::hash_of(flow.identity.key, seed_), slot);
  }
  finished_slots_.resize(kept);
  if (round.is_last) table_.unlink_all();
}

}  // namespace wiremill::flow::cpu
