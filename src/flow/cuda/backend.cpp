// The GPU decodes headers as they arrive. Each round then sorts them by key, walks the keys, and adds up.
#include "flow/backend.hpp"

#include <utility>

#include "core/cuda/download.hpp"
#include "flow/cuda/decoder.hpp"
#include "flow/cuda/rows.hpp"
#include "flow/cuda/segments.hpp"

namespace wiremill::flow {
namespace gpu {
namespace {

class CudaBackend final : public Backend {
 public:
  CudaBackend(Resources& resources, const BackendOptions& options)
      : options_(options),
        memory_(resources.options.gpu_memory_limit),
        downloader_(resources.pool),
        decoder_(memory_, resources.pool.worker_slots(), options) {}

  // Nothing may still be running when the members let go of their memory.
  ~CudaBackend() override { cudaStreamSynchronize(stream_.get()); }

  [[nodiscard]] u32 read_ahead_rounds() const override { return 8; }

  PacketStore& make_store() override { return *stores_.emplace_back(decoder_.make_store()); }

  void decode(PacketStore& store, u32 position, const u8* bytes, std::span<const packet::Frame> frames,
              unsigned worker) override {
    decoder_.stage(static_cast<Store&>(store), position, bytes, frames, worker);
  }

  [[nodiscard]] bool has_started_on_all(const PacketStore& store) const override {
    return decoder_.has_sent_all(static_cast<const Store&>(store));
  }

  void flush() override { decoder_.flush(); }

  Findings collect(PacketStore& store) override {
    return decoder_.collect(static_cast<Store&>(store), stream_);
  }

  FoldResult fold(PacketStore& source, const Amendments& amendments, const Round& host_round) override {
    auto& store = static_cast<Store&>(source);
    Round round = host_round;
    round.upcoming.ranges = upcoming_.ensure(round.upcoming.count);
    stream_.copy(upcoming_.get(), host_round.upcoming.ranges, round.upcoming.count);
    decoder_.amend(store, amendments, stream_);

    std::swap(held_, released_);
    const u32 held_count = walk_report_->held;
    const Grouped grouped = grouping_.run({.held = released_.get(),
                                           .held_count = held_count,
                                           .fresh = store.packets.get(),
                                           .fresh_links = store.links.get(),
                                           .count = held_count + round.records,
                                           .first_record = round.first_record},
                                          seed_);
    const TableView table = table_.begin_round(round, grouped.count, grouped.group_count);
    const std::size_t tiles = divide_up(grouped.count, tile_packets);
    const WalkOutput walked{.segments = segments_.ensure(grouped.count),
                            .crossing = crossing_.ensure(tiles),
                            .arrivals = arrivals_.ensure(grouped.count),
                            .held = held_.ensure(round.is_last ? 0 : grouped.count),
                            .noted = noted_.ensure(held_count + amendments.noted.size()),
                            .counts = walk_counts_.get()};
    stream_.fill_bytes(walked.crossing, 0, tiles);
    stream_.fill_bytes(walked.arrivals, 0, grouped.count);
    stream_.fill_bytes(walked.counts, 0, 1);
    walk_keys(stream_, grouped, table, round, entries_.ensure(grouped.group_count), walked);
    sum_segments(stream_, grouped, walked, table.flows, round.rules.work, partials_.ensure(tiles));
    walk_report_.request(stream_, walked.counts);  // It arrives while end_round waits.
    FoldResult result = table_.end_round(table, round);
    fill_annexes(stream_, grouped, walked.segments, walk_report_->segments, table_.flows());
    result.noted.resize(walk_report_->noted);
    stream_.copy(result.noted.data(), walked.noted, result.noted.size());
    if (options_.annex.bytes() != 0 || !result.noted.empty())
      stream_.wait();  // The store is about to be reused.
    return result;
  }

  ColumnSet survey_rows(std::size_t first, std::size_t count) override {
    gpu::survey_rows(stream_, table_.flows(), table_.finished_slots() + first, static_cast<u32>(count),
                     used_columns_.get());
    return survey_report_.fetch(stream_, used_columns_.get());
  }

  void write_rows(std::size_t first, std::size_t count, const ColumnPlaces& places,
                  std::span<std::byte> block, Device where) override {
    gpu::write_rows(stream_, table_.flows(), table_.finished_slots() + first, static_cast<u32>(count),
                    options_.convention, places,
                    where == Device::gpu ? block.data() : rows_.ensure(block.size()));
    if (where == Device::gpu) {
      stream_.wait();
    } else {
      downloader_.download(stream_, rows_.get(), block);
    }
  }

 private:
  BackendOptions options_;
  u64 seed_ = random_hash_seed();
  DeviceMemory memory_;
  Stream stream_;
  cuda::Downloader downloader_;
  std::vector<std::unique_ptr<Store>> stores_;
  Decoder decoder_;
  cuda::Primitives primitives_{memory_, stream_};
  Grouping grouping_{memory_, stream_, primitives_};
  FlowTable table_{memory_, stream_, primitives_, seed_, options_.annex};
  DeviceArray<TimeRange> upcoming_{memory_};
  DeviceArray<HeldPacket> held_{memory_};
  DeviceArray<HeldPacket> released_{memory_};
  DeviceArray<NotedPacket> noted_{memory_};
  cuda::Mailbox<WalkCounts> walk_report_;
  DeviceArray<u32> entries_{memory_};
  DeviceArray<Segment> segments_{memory_};
  DeviceArray<Segment> crossing_{memory_};
  DeviceArray<Arrival> arrivals_{memory_};
  DeviceArray<WalkCounts> walk_counts_{memory_, 1};
  DeviceArray<Statistics> partials_{memory_};
  DeviceArray<ColumnSet> used_columns_{memory_, 1};
  cuda::Mailbox<ColumnSet> survey_report_;
  DeviceArray<std::byte> rows_{memory_};
};

}  // namespace
}  // namespace gpu

std::unique_ptr<Backend> make_cuda_backend(Resources& resources, const BackendOptions& options) {
  return std::make_unique<gpu::CudaBackend>(resources, options);
}

}  // namespace wiremill::flow
