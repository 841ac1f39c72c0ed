// The CPU decodes packets while their bytes are in cache, and folds them in partitions by key.
#include "flow/backend.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <numeric>
#include <utility>

#include "core/parallel_sort.hpp"
#include "core/prefetch.hpp"
#include "flow/cpu/partition.hpp"
#include "flow/cpu/rows.hpp"
#include "flow/cpu/store.hpp"

namespace wiremill::flow {
namespace cpu {
namespace {

using packet::Packet;

struct Route {
  u32 position;
  u32 hash;
};

/// A run of a round's packets, listed by partition.
struct Slice {
  static constexpr std::size_t records = 16384;

  std::vector<Route> routes;
  std::vector<u32> starts;

  [[nodiscard]] std::span<const Route> of(std::size_t partition) const {
    return std::span(routes).subspan(starts[partition], starts[partition + 1] - starts[partition]);
  }
};

struct alignas(64) Scratch {
  std::vector<Route> routes;
  Grouping grouping;
};

/// Enough that a partition's share of a round fits in a core's cache, and few for a small input.
std::size_t partition_count(const BackendOptions& options, unsigned threads) {
  constexpr u64 records_per_partition = 2048;
  const u64 for_a_round = larger<u64>(options.round_records / records_per_partition, u64{2} * threads);
  return std::clamp<u64>(options.expected_records / records_per_partition, 1, for_a_round);
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(Resources& resources, const BackendOptions& options)
      : resources_(resources),
        options_(options),
        arena_(resources.memory),
        partitions_(partition_count(options, resources.pool.threads()),
                    Partition(arena_, seed_, options.annex)),
        scratch_(resources.pool.worker_slots(), {.grouping = Grouping(*resources.memory)}) {}

  [[nodiscard]] u32 read_ahead_rounds() const override { return 1; }

  PacketStore& make_store() override {
    return stores_.emplace_back(*resources_.memory, options_.round_records, options_.annex.has_link);
  }

  void decode(PacketStore& target, u32 position, const u8* bytes, std::span<const packet::Frame> frames,
              unsigned /*worker*/) override {
    auto& store = static_cast<Store&>(target);
    const packet::DecodeOptions options = options_.decode;
    const u64 seed = seed_;
    if (store.links() != nullptr) keep_links(store.links() + position, bytes, frames);
    SkipCounts skipped{};
    std::vector<FragmentNote> fragments;
    for (const packet::Frame& frame : frames) {
      packet::decode(bytes + frame.offset, frame, options,
                     [&](const Packet& packet, packet::Datagrams datagrams) __attribute__((always_inline)) {
                       if (packet.observation.skip != packet::Skip::none) {
                         store.put_skipped(position);
                         ++skipped[static_cast<std::size_t>(packet.observation.skip)];
                         return;
                       }
                       store.put(position, packet, seed);

                       if (datagrams.any())
                         fragments.push_back({.datagrams = datagrams, .position = position});
                     });
      ++position;
    }
    const std::scoped_lock lock(store.findings_mutex);
    std::ranges::transform(store.skipped, skipped, store.skipped.begin(), std::plus{});
    store.fragments.insert(store.fragments.end(), fragments.begin(), fragments.end());
  }

  [[nodiscard]] bool has_started_on_all(const PacketStore& /*store*/) const override { return true; }

  void flush() override {}

  Findings collect(PacketStore& source) override {
    auto& store = static_cast<Store&>(source);
    Findings findings{.skipped = std::exchange(store.skipped, {})};
    findings.fragments.reserve(store.fragments.size());
    for (const auto& [datagrams, position] : std::exchange(store.fragments, {})) {
      findings.fragments.push_back(
          {.packet = {.key = store.key_at(position), .observation = store.observation_at(position)},
           .datagrams = datagrams,
           .position = position});
    }
    return findings;
  }

  FoldResult fold(PacketStore& source, const Amendments& amendments, const Round& round) override {
    auto& store = static_cast<Store&>(source);
    ThreadPool& pool = resources_.pool;
    for (const Fragment& fragment : amendments.resolved) store.put(fragment.position, fragment.packet, seed_);
    const auto job_on = [&](unsigned worker, ThreadPool* helpers) {
      return Partition::Job{.round = round,
                            .clients = clients_for_folding(),
                            .links = store.links(),
                            .worker = worker,
                            .pool = helpers};
    };
    slices_.resize(divide_up(round.records, Slice::records));
    pool.for_each(slices_.size(), [&](std::size_t index, unsigned worker) {
      note(store, amendments.noted, index);
      route(store, round.records, index, worker);
    });
    std::atomic<std::size_t> dominant = partitions_.size();
    pool.for_each(partitions_.size(), [&](std::size_t index, unsigned worker) {
      std::size_t packets = 0;
      for (const Slice& slice : slices_) packets += slice.of(index).size();
      if (2 * packets > round.records) {
        dominant = index;
      } else {
        fold_partition(store, index, job_on(worker, nullptr));
      }
    });
    if (dominant < partitions_.size()) fold_partition(store, dominant, job_on(pool.caller_slot(), &pool));

    const std::size_t open_before_sweep = open_flows();
    if (round.sweeps) {
      if (!client_block_ && !round.is_last) client_block_ = map_zeroed(ClientMemory::bytes);
      pool.for_each(partitions_.size(),
                    [&](std::size_t index, unsigned) { partitions_[index].sweep(round, clients()); });
    }
    if (round.is_last) stores_.clear();  // The rows can use their memory.
    std::vector<std::span<FinishedRow>> finished;
    finished.reserve(partitions_.size());
    FoldResult result{.open_flows = open_flows()};
    for (Partition& partition : partitions_) {
      finished.push_back(partition.finished());
      result.late_packets += partition.late_packets();
      result.noted.insert(result.noted.end(), partition.noted().begin(), partition.noted().end());
    }
    parallel_sort(pool, finished, rows_);
    result.finished_rows = rows_.size();
    any_expired_ = any_expired_ || result.open_flows < open_before_sweep;
    return result;
  }

  ColumnSet survey_rows(std::size_t first, std::size_t count) override {
    return cpu::survey_rows(resources_.pool, std::span(rows_).subspan(first, count));
  }

  void write_rows(std::size_t first, std::size_t count, const ColumnPlaces& places,
                  std::span<std::byte> block, Device /*where*/) override {
    cpu::write_rows(
        resources_.pool, std::span(rows_).subspan(first, count),
        {.convention = options_.convention, .annex = options_.annex, .places = places, .block = block});
  }

 private:
  [[nodiscard]] ClientMemory clients() const {
    return ClientMemory(reinterpret_cast<u64*>(client_block_.get()));
  }

  /// Until a flow has expired, asking would only fault in empty pages.
  [[nodiscard]] ClientMemory clients_for_folding() const { return any_expired_ ? clients() : ClientMemory(); }

  [[nodiscard]] std::size_t open_flows() const {
    std::size_t count = 0;
    for (const Partition& partition : partitions_) count += partition.open_flows();
    return count;
  }

  static void keep_links(packet::LinkAddresses* links, const u8* bytes,
                         std::span<const packet::Frame> frames) {
    for (const packet::Frame& frame : frames)
      *links++ = link_addresses_of(packet::start_of(bytes + frame.offset, frame), frame.link);
  }

  /// Takes the sorted positions that lie in one slice.
  static void note(Store& store, std::span<const u32> positions, std::size_t slice) {
    const auto end = std::ranges::lower_bound(positions, (slice + 1) * Slice::records);
    for (auto at = std::ranges::lower_bound(positions, slice * Slice::records); at != end; ++at)
      store.note(*at);
  }

  void route(const Store& store, u32 records, std::size_t index, unsigned worker) {
    Slice& slice = slices_[index];
    const auto begin = static_cast<u32>(index * Slice::records);
    const auto end = smaller<u32>(records, begin + Slice::records);
    // Counting two places up and filling from one place up leaves each entry at its partition's start.
    slice.starts.assign(partitions_.size() + 2, 0);
    u32* const cursors = slice.starts.data() + 1;
    const u64 partitions = partitions_.size();
    // The top of the hash picks the partition, which leaves the bottom to the tables.
    const auto partition_of = [partitions](u32 hash) { return hash * partitions >> 32; };
    for (u32 position = begin; position < end; ++position) {
      const u32 hash = store.hash_at(position);
      if (hash != Store::skipped_hash) ++cursors[partition_of(hash) + 1];
    }
    std::partial_sum(slice.starts.begin(), slice.starts.end(), slice.starts.begin());
    // Scattered in this core's cache: the slice's own memory was last read by every other core.
    std::vector<Route>& routes = scratch_[worker].routes;
    routes.resize(slice.starts.back());
    for (u32 position = begin; position < end; ++position) {
      const u32 hash = store.hash_at(position);
      if (hash != Store::skipped_hash)
        routes[cursors[partition_of(hash)]++] = {.position = position, .hash = hash};
    }
    slice.routes = routes;
  }

  void fold_partition(const Store& store, std::size_t index, const Partition::Job& job) {
    constexpr std::size_t lead = 32;
    auto& [routes, grouping] = scratch_[job.worker];
    routes.clear();

    for (const Slice& slice : slices_) {
      for (std::size_t at = 0; at < smaller<std::size_t>(slice.of(index).size(), 128); at += 8)
        prefetch_far(&slice.of(index)[at]);
    }
    for (const Slice& slice : slices_)
      routes.insert(routes.end(), slice.of(index).begin(), slice.of(index).end());
    const auto held = partitions_[index].begin_round();
    if (held.empty() && routes.empty()) return;

    grouping.reset(held.size() + routes.size());
    for (u32 place = 0; const HeldPacket& waiting : held) {
      grouping.add(waiting.packet.key, waiting.packet.observation, waiting.record, place++,
                   Store::hash_of(waiting.packet.key, seed_));
    }
    for (std::size_t at = 0; at < routes.size(); ++at) {
      if (at + lead < routes.size()) store.prefetch(routes[at + lead].position);
      const Route route = routes[at];
      grouping.add(store.key_at(route.position), store.observation_at(route.position),
                   job.round.first_record + route.position, route.position, route.hash);
    }
    grouping.finish();
    partitions_[index].fold(grouping, job);
    grouping.shrink();
  }

  Resources& resources_;
  BackendOptions options_;
  u64 seed_ = random_hash_seed();
  std::deque<Store> stores_;
  Arena arena_;
  std::vector<Partition> partitions_;
  std::vector<Slice> slices_;
  std::vector<Scratch> scratch_;
  Block client_block_;
  bool any_expired_ = false;
  std::vector<FinishedRow> rows_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Backend> make_cpu_backend(Resources& resources, const BackendOptions& options) {
  return std::make_unique<cpu::CpuBackend>(resources, options);
}

}  // namespace wiremill::flow
