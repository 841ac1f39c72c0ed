#include "scan/traffic/rounds.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "core/parallel_sort.hpp"

namespace wiremill::scanning {

class TrafficRound final : public Round {
 public:
  struct Entry {
    u64 order;
    u64 offset;
    u32 partition;
    u32 chunk;

    auto operator<=>(const Entry&) const = default;
  };

  void list_extents(u64 at, std::size_t size, std::vector<Extent>& extents) const {
    extents.clear();
    split(at, size, [&](std::size_t item, u64 from, std::size_t count) {
      if (item + 2 * ahead < entries.size()) prefetch(chunk_of(item + 2 * ahead));
      if (item + ahead < entries.size())
        partitions[entries[item + ahead].partition].prefetch_slices(chunk_of(item + ahead));
      partitions[entries[item].partition].visit(chunk_of(item), from, count,
                                                [&](const Extent& extent) { extents.push_back(extent); });
    });
  }

  void read(u64 at, std::span<u8> into) const override {
    constexpr std::size_t most_prefetched = 512;
    thread_local std::vector<Extent> listed;
    list_extents(at, into.size(), listed);
    const std::span<const Extent> extents = listed;
    u8* out = into.data();
    for (std::size_t index = 0; index < extents.size(); ++index) {
      const Extent coming = extents[smaller(index + ahead, extents.size() - 1)];
      for (std::size_t line = 0; line < smaller(coming.size(), most_prefetched); line += cache_line_bytes)
        prefetch_far(&coming[line]);
      out = std::ranges::copy(extents[index], out).out;
    }
  }

  [[nodiscard]] Origin origin_of(std::size_t item, u64 byte) const override {
    return {.key = &chunk_of(item).key,
            .time = partitions[entries[item].partition].time_at(chunk_of(item), byte)};
  }

  [[nodiscard]] const Chunks::Chunk& chunk_of(std::size_t item) const {
    return partitions[entries[item].partition].all()[entries[item].chunk];
  }

  static constexpr std::size_t ahead = 8;

  std::vector<std::shared_ptr<Batch>> batches;
  std::array<Chunks, stream_partitions> partitions;
  std::array<std::vector<Entry>, stream_partitions> unsorted;
  /// One for each item.
  std::vector<Entry> entries;
};

namespace {

constexpr std::size_t fragments_share = 16;

u64 record_of(const Segment& segment) { return segment.payload.record; }

}  // namespace

TrafficRounds::TrafficRounds(const Job& job, TrafficMemory& memory, capture::Reader& reader, u32 input,
                             std::size_t budget)
    : job_(job),
      memory_(memory),
      reader_(reader),
      input_(input),
      defragmenter_(budget / fragments_share, tally_) {
  const u64 seed = random_hash_seed();
  for (u32 index = 0; index < stream_partitions; ++index)
    partitions_.emplace_back((budget - budget / fragments_share) / stream_partitions,
                             job.automaton.longest() - 1, seed);
}

Tally TrafficRounds::tally() const {
  Tally sum = tally_;
  for (const Reassembler& partition : partitions_) sum.add(partition.tally());
  return sum;
}

TrafficRounds::Read TrafficRounds::read(u64 bytes) const {
  std::mutex mutex;
  Read fresh;
  fresh.is_last = !reader_.read_bytes(bytes, [&](const capture::Part& part, unsigned worker) {
    Tally tally;
    auto batch = std::make_shared<Batch>(part, memory_.arenas[worker], tally);
    const std::scoped_lock lock(mutex);
    fresh.tally.add(tally);
    fresh.batches.push_back(std::move(batch));
  });
  std::ranges::sort(fresh.batches, {}, &Batch::first_record);
  return fresh;
}

/// The read after it runs meanwhile, and fills the gaps that the other steps leave on the cores.
void TrafficRounds::read_more() {
  const u64 bytes = job_.limits.traffic_round_bytes;
  Read fresh = ahead_.valid() ? ahead_.get() : read(bytes);
  has_read_all_ = fresh.is_last;
  if (!has_read_all_) ahead_ = std::async(std::launch::async, &TrafficRounds::read, this, bytes);
  tally_.add(fresh.tally);
  for (std::shared_ptr<Batch>& batch : fresh.batches) {
    if (!batch->fragments.empty()) batch->add(defragmenter_.take(std::move(batch->fragments)), tally_);
    weight_ += batch->weight;
    if (batch->weight != 0) batches_.push_back(std::move(batch));
  }
  if (!has_read_all_) return;
  Batch& last = *batches_.emplace_back(std::make_shared<Batch>(reader_.records_read()));
  last.add(defragmenter_.finish(last.first_record), tally_);
  weight_ += last.weight;
}

u64 TrafficRounds::take_batches(TrafficRound& round) {
  u64 room = job_.limits.traffic_round_bytes;
  for (; !batches_.empty() && batches_.front()->weight < room; batches_.pop_front()) {
    room -= batches_.front()->weight;
    weight_ -= batches_.front()->weight;
    round.batches.push_back(batches_.front());
  }
  if (batches_.empty()) return ~u64{0};

  Batch& shared = *round.batches.emplace_back(batches_.front());
  std::vector<std::pair<u64, u64>> weights;
  for (const Segment& segment : shared.all_segments()) {
    if (record_of(segment) >= next_record_)
      weights.emplace_back(record_of(segment), Batch::weight_of(segment));
  }
  std::ranges::sort(weights);
  u64 taken = 0;
  u64 end = 0;
  for (const auto& [record, weight] : weights) {
    if (taken >= room && record >= end) break;
    taken += weight;
    end = record + 1;
  }
  shared.weight -= taken;
  weight_ -= taken;
  return end;
}

void TrafficRounds::reassemble(TrafficRound& round, u64 begin, u64 end, bool is_last) {
  constexpr std::size_t ahead = 8;
  const auto run = [&](std::size_t partition, unsigned) {
    thread_local std::vector<const Segment*> scratch;
    std::vector<const Segment*>& segments = scratch;
    segments.clear();
    for (std::size_t index = 0; index < round.batches.size(); ++index) {
      if (index + ahead < round.batches.size()) round.batches[index + ahead]->prefetch_segments(partition);
      const Batch& batch = *round.batches[index];
      const bool is_whole = batch.first_record >= begin && batch.end_record <= end;
      for (const Segment& segment : batch.segments(partition)) {
        if (is_whole || (record_of(segment) >= begin && record_of(segment) < end))
          segments.push_back(&segment);
      }
    }
    Chunks& chunks = round.partitions[partition];
    chunks.clear();
    partitions_[partition].run(segments, is_last, chunks);
    std::vector<TrafficRound::Entry>& entries = round.unsorted[partition];
    entries.clear();
    for (const Chunks::Chunk& chunk : chunks.all())
      entries.push_back({.order = chunk.order,
                         .offset = chunk.offset,
                         .partition = static_cast<u32>(partition),
                         .chunk = static_cast<u32>(entries.size())});
  };
  job_.resources.pool.for_each(stream_partitions, run);
}

void TrafficRounds::list_items(TrafficRound& round) const {
  constexpr std::size_t list_size = 4096;
  ThreadPool& pool = job_.resources.pool;
  parallel_sort<TrafficRound::Entry>(pool, {round.unsorted.begin(), round.unsorted.end()}, round.entries);
  round.items.resize(round.entries.size());
  pool.for_each(divide_up(round.items.size(), list_size), [&](std::size_t list, unsigned) {
    for (std::size_t item = list * list_size; item < smaller(round.items.size(), (list + 1) * list_size);
         ++item) {
      const Chunks::Chunk& chunk = round.chunk_of(item);
      round.items[item] = {.size = chunk.size, .offset = chunk.offset, .seen = chunk.seen, .input = input_};
    }
  });
  round.size = 0;
  for (Item& item : round.items) item.at = std::exchange(round.size, round.size + item.size);
  round.owned = round.size;
}

std::shared_ptr<const Round> TrafficRounds::next() {
  if (has_ended_) return nullptr;
  while (!has_read_all_ && weight_ < job_.limits.traffic_round_bytes) read_more();
  const std::shared_ptr<TrafficRound> round =
      memory_.rounds.take([](TrafficRound& spent) { spent.batches.clear(); });
  const u64 end = take_batches(*round);
  has_ended_ = batches_.empty();
  reassemble(*round, std::exchange(next_record_, end), end, has_ended_);
  list_items(*round);
  return round;
}

}  // namespace wiremill::scanning
