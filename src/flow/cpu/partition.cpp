#include "flow/cpu/partition.hpp"

#include <new>

#include "core/prefetch.hpp"
#include "flow/cpu/store.hpp"

namespace wiremill::flow::cpu {

namespace {

constexpr std::size_t stretch_packets = 4096;

/// Adds packets whose arrivals have been noted.
void add_in_parallel(ThreadPool& pool, std::span<Member* const> members, u8 work, Statistics& statistics) {
  std::vector<Statistics> stretches(divide_up(members.size(), stretch_packets));
  pool.for_each(stretches.size(), [&](std::size_t index, unsigned) {
    Statistics sums = index == 0 ? statistics : Statistics{};
    const std::size_t end = smaller(members.size(), (index + 1) * stretch_packets);
    for (std::size_t at = index * stretch_packets; at < end; ++at)
      sums.add(members[at]->observation, members[at]->arrival, work);
    stretches[index] = sums;
  });
  if (stretches.empty()) return;
  statistics = stretches[0];
  for (std::size_t index = 1; index < stretches.size(); ++index) statistics.append(stretches[index]);
}

/// Of the packet that the flow has just taken.
void record_step(const Annex& annex, Flow& flow, const Observation& packet) {
  if (flow.life.packets <= annex.steps) annex.steps_in(annex_of(flow))[flow.life.packets - 1] = Step(packet);
}

u8 client_of(const Flow& flow) { return flow.life.client; }
u8 client_of(const LoneFlow& flow) { return flow.lifecycle().client; }

}  // namespace

std::span<const HeldPacket> Partition::begin_round() {
  flows_.recycle();
  lone_flows_.recycle();
  finished_.clear();
  noted_.clear();
  late_packets_ = 0;
  released_.swap(held_);
  held_.clear();
  return released_;
}

void Partition::fold(const Grouping& grouping, const Job& job) {
  // Two dependent cache misses stand between a key and its flow, so each is started a few keys early.
  constexpr std::size_t entry_lead = 8;
  constexpr std::size_t flow_lead = 3;
  const auto groups = grouping.groups();
  index_.reserve(groups.size());
  for (std::size_t at = 0; at < groups.size(); ++at) {
    if (at + entry_lead < groups.size()) prefetch(index_.first_entry_for(groups[at + entry_lead].hash));
    if (at + flow_lead < groups.size()) {
      const u32 likely = index_.find(groups[at + flow_lead].hash, [](u32) { return true; }).row;
      if (likely < lone_bit) {
        prefetch(flows_.at(likely));
      } else if (likely != KeyIndex::vacant) {
        prefetch(lone_flows_.at(likely - lone_bit));
      }
    }
    const Members ready = hold_back(groups[at].key, grouping.members(at), job);
    if (!ready.empty()) fold_key(groups[at], ready, job);
  }
}

packet::LinkAddresses Partition::link_of(const Member& member, const Job& job) const {
  if (!annex_.has_link) return {};
  return member.record < job.round.first_record ? released_[member.place].link : job.links[member.place];
}

Partition::Members Partition::hold_back(const FlowKey& key, Members members, const Job& job) {
  Nanoseconds next_time = members.back()->observation.time;
  const Nanoseconds horizon = job.round.horizon(next_time);
  std::size_t ready = members.size();
  while (ready > 0 && Round::must_wait(members[ready - 1]->observation, next_time, horizon)) {
    next_time = members[--ready]->observation.time;
  }
  for (const Member* member : members.subspan(ready)) {
    held_.push_back({.packet = {.key = key, .observation = member->observation},
                     .record = member->record,
                     .link = link_of(*member, job)});
    ++held_.back().packet.observation.rounds_held;
  }
  return members.first(ready);
}

void Partition::fold_key(const Grouping::Group& group, Members members, const Job& job) {
  KeyIndex::Entry& entry = index_.find(group.hash, [&](u32 row) {
    return (row < lone_bit ? flows_.at(row).identity : lone_flows_.at(row - lone_bit).identity).key ==
           group.key;
  });
  const Rules& rules = job.round.rules;
  u32 slot = entry.row;
  if (slot == KeyIndex::vacant) {
    const Member& first = *members.front();
    const u8 client = guess_client(group.key, first.observation, job.clients, rules.convention);
    if (members.size() == 1 && rules.early_packets != 1) {
      index_.set(entry, group.hash, open_lone(group.key, first, client, job) + lone_bit);
      return;
    }
    slot = open_row(group.key, first,
                    Lifecycle::opened_by(first.observation, group.key.protocol(), client, rules.convention),
                    job);
  } else if (slot >= lone_bit) {
    slot = grow(slot - lone_bit, job);
  }
  const bool long_row = job.pool != nullptr && members.size() > stretch_packets;
  const bool usual = rules.work == work::all && rules.early_packets == 0 && annex_.steps == 0;
  if (long_row) {
    slot = usual ? extend<true, true>(slot, members, job) : extend<true, false>(slot, members, job);
  } else {
    slot = usual ? extend<false, true>(slot, members, job) : extend<false, false>(slot, members, job);
  }
  flows_.keep_open(slot, flows_.at(slot).life.last);
  index_.set(entry, group.hash, slot);
}

void Partition::report_if_noted(const Member& member, const Identity& row) {
  if (member.observation.has(packet::trait::noted))
    noted_.push_back({.first_record = row.first_record, .record = member.record});
}

u32 Partition::open_lone(const FlowKey& key, const Member& first, u8 client, const Job& job) {
  const u32 slot = lone_flows_.allocate(*arena_, job.worker);
  new (&lone_flows_.at(slot)) LoneFlow{.identity = Identity::opened_by(key, first.observation, first.record),
                                       .packet = first.observation,
                                       .link = link_of(first, job),
                                       .guessed_client = client,
                                       .convention = job.round.rules.convention};
  lone_flows_.keep_open(slot, first.observation.time);
  report_if_noted(first, lone_flows_.at(slot).identity);
  return slot;
}

u32 Partition::grow(u32 lone_slot, const Job& job) {
  const LoneFlow& lone = lone_flows_.at(lone_slot);
  const u32 slot = flows_.allocate(*arena_, job.worker);
  std::byte* annex = annex_of(*new (&flows_.at(slot)) Flow(lone.grown()));
  if (annex_.has_link) *annex_.link_in(annex) = lone.link;
  record_step(annex_, flows_.at(slot), lone.packet);
  lone_flows_.close(lone_slot);
  return slot;
}

u32 Partition::open_row(const FlowKey& key, const Member& first, const Lifecycle& life, const Job& job) {
  static constexpr Statistics no_packets;
  const u32 slot = flows_.allocate(*arena_, job.worker);
  const auto* flow =
      new (&flows_.at(slot)) Flow{.identity = Identity::opened_by(key, first.observation, first.record),
                                  .life = life,
                                  .statistics = no_packets};
  if (annex_.has_link) *annex_.link_in(annex_of(*flow)) = link_of(first, job);
  return slot;
}

template <bool SumsInParallel, bool Usual>
u32 Partition::extend(u32 slot, Members members, const Job& job) {
  Flow* flow = &flows_.at(slot);
  Rules rules = job.round.rules;
  const Annex annex = annex_;
  if (Usual) {  // True already, but the compiler has to be told.
    rules.work = work::all;
    rules.early_packets = 0;
  }
  std::size_t summed = 0;
  const auto sum_until = [&](std::size_t end) {
    if (SumsInParallel && !flow->life.muted)
      add_in_parallel(*job.pool, members.first(end).subspan(summed), rules.work, flow->statistics);
    summed = end;
  };
  const auto replace_row = [&](std::size_t end, EndReason cause, const Member& opener, const Lifecycle& next)
                               __attribute__((always_inline)) {
                                 sum_until(end);
                                 finish_row(flows_, slot, cause, job.round.rules);
                                 slot = open_row(flow->identity.key, opener, next, job);
                                 flow = &flows_.at(slot);
                               };
  for (std::size_t at = 0; at < members.size(); ++at) {
    Member& member = *members[at];
    const Observation& packet = member.observation;
    if (SumsInParallel) prefetch_ahead(&packet, 2048);
    Arrival arrival = Arrival::ordinary;
    const bool routine = flow->life.take_if_routine(packet, rules);
    if (!routine) {
      if (const EndReason cause = flow->life.boundary(packet, rules); cause != EndReason::none)
        replace_row(at, cause, member, flow->life.successor(cause, packet));
      arrival = member.arrival = flow->life.advance(packet);
    }
    if (!Usual && flow->life.muted) continue;
    if (!SumsInParallel) flow->statistics.add(packet, arrival, rules.work);
    if constexpr (!Usual) record_step(annex, *flow, packet);
    if (routine) continue;
    report_if_noted(member, flow->identity);
    if (!Usual && flow->life.is_due_early(rules))
      replace_row(at + 1, EndReason::early, member, flow->life.muted_copy());
  }
  sum_until(members.size());
  return slot;
}

void Partition::finish_row(Slots<Flow>& slots, u32 slot, EndReason cause, const Rules& rules) {
  Flow& flow = slots.at(slot);
  flow.identity.end_cause = cause;
  if (rules.early_packets != 0 && flow.life.muted) {
    late_packets_ += flow.life.packets - rules.early_packets;
  } else {
    finished_.emplace_back(flow);
  }
  slots.close(slot);
}

void Partition::finish_row(Slots<LoneFlow>& slots, u32 slot, EndReason cause, const Rules& /*rules*/) {
  slots.at(slot).identity.end_cause = cause;
  finished_.emplace_back(slots.at(slot));
  slots.close(slot);
}

template <class T>
void Partition::sweep_slots(Slots<T>& slots, u32 kind_bit, const Round& round, const ClientMemory& clients) {
  constexpr std::size_t lead = 8;
  const std::vector<u32> doubtful = slots.open_outside(round.surely_alive());
  for (std::size_t at = 0; at < doubtful.size(); ++at) {
    if (at + lead < doubtful.size()) prefetch(slots.at(doubtful[at + lead]).identity.first_record);
    const u32 slot = doubtful[at];
    const EndReason cause = round.expiry(slots.last_time(slot));
    if (cause == EndReason::none) continue;
    finish_row(slots, slot, cause, round.rules);
    if (round.is_last) continue;
    const FlowKey& key = slots.at(slot).identity.key;
    const u8 client = client_of(slots.at(slot));
    if (is_worth_remembering(key, client, round.rules.convention))
      clients.remember(key, client, round.number);
    index_.erase(Store::hash_of(key, seed_), slot + kind_bit);
  }
}

void Partition::sweep(const Round& round, const ClientMemory& clients) {
  if (round.is_last) finished_.reserve(finished_.size() + index_.size());
  sweep_slots(flows_, 0, round, clients);
  sweep_slots(lone_flows_, lone_bit, round, clients);
  if (round.is_last) index_ = {};
}

}  // namespace wiremill::flow::cpu
