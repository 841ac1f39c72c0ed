#include "flow/cuda/flow_table.cuh"

#include <bit>
#include <utility>

#include "core/cuda/launch.cuh"

namespace wiremill::flow::gpu {
namespace {

using cuda::launch;
using cuda::thread_index;

// Keeps slots and entries within 32 bits. So many flows would take 800 GB.
constexpr std::size_t max_slots = std::size_t{1} << 30;

__global__ void move_entries(const TableEntry* old, std::size_t count, TableEntry* entries, u32 mask) {
  if (thread_index() >= count) return;
  const TableEntry entry = old[thread_index()];
  if (entry.slot < TableEntry::erased) insert_entry(entries, mask, entry);
}

__global__ void sweep(TableView table, Round round) {
  if (thread_index() > table.mask) return;
  u32& slot = table.entries[thread_index()].slot;
  if (slot >= TableEntry::erased) return;
  const Flow& flow = table.flows.at(slot);
  const EndReason cause = round.expiry(flow.life.last);
  if (cause == EndReason::none) return;
  finish_row(table, slot, cause, round.rules);
  if (!round.is_last && is_worth_remembering(flow.identity.key, flow.life.client, round.rules.convention))
    table.clients.remember(flow.identity.key, flow.life.client, round.number);
  slot = TableEntry::erased;
  atomicAdd(&table.counts->expired, 1);
}

}  // namespace

FlowTable::FlowTable(cuda::DeviceMemory& memory, const cuda::Stream& stream, cuda::Primitives& primitives,
                     u64 seed, Annex annex)
    : memory_(memory),
      stream_(stream),
      primitives_(primitives),
      seed_(seed),
      chunk_pointers_(memory, max_slots / FlowSlots::chunk_flows),
      annex_(annex),
      annex_pointers_(memory, max_slots / FlowSlots::chunk_flows),
      free_slots_(memory),
      entries_(memory),
      counts_(memory, 1),
      finished_records_(memory),
      sorted_records_(memory),
      finished_slots_(memory),
      sorted_slots_(memory),
      clients_(memory) {}

template <class T>
void FlowTable::add_chunks(std::vector<Block>& chunks, T** pointers, std::size_t slot_bytes,
                           std::size_t slots) {
  if (slots > max_slots) throw DeviceError("more than 2^30 flows are open at once");
  while (slot_bytes != 0 && chunks.size() * FlowSlots::chunk_flows < slots) {
    chunks.push_back(memory_.allocate(FlowSlots::chunk_flows * slot_bytes));
    auto* const chunk = reinterpret_cast<T*>(chunks.back().get());
    stream_.copy(pointers + chunks.size() - 1, &chunk, 1);
  }
}

void FlowTable::rebuild(std::size_t size) {
  const auto old = std::exchange(entries_, cuda::DeviceArray<TableEntry>(memory_, size));
  stream_.fill_bytes(entries_.get(), 0xff, size);
  launch(stream_, entry_count_, move_entries, old.get(), entry_count_, entries_.get(),
         static_cast<u32>(size - 1));
  stream_.wait();
  entry_count_ = size;
  taken_entries_ = open_flows_;
}

TableView FlowTable::begin_round(const Round& round, u32 packets, u32 keys) {
  u32* free_slots = free_slots_.ensure_keeping(free_count_ + finished_count_, free_count_, stream_);
  stream_.copy(free_slots + free_count_, sorted_slots_.get(), finished_count_);
  free_count_ += std::exchange(finished_count_, 0);
  // Every packet may open a row, and then its muted copy.
  const u32 rows = round.rules.early_packets != 0 ? 2 * packets : packets;
  add_chunks(chunks_, chunk_pointers_.get(), sizeof(Flow),
             std::size_t{first_unused_slot_} + (larger(rows, free_count_) - free_count_));
  if (2 * (taken_entries_ + keys) >= entry_count_) rebuild(std::bit_ceil(3 * (open_flows_ + keys + 1)));
  if (clients_.get() == nullptr && !round.is_last) {
    stream_.fill_bytes(clients_.ensure(ClientMemory::bytes / sizeof(u64)), 0,
                       ClientMemory::bytes / sizeof(u64));
  }
  stream_.fill_bytes(counts_.get(), 0, 1);
  return {.flows = flows(),
          .entries = entries_.get(),
          .mask = static_cast<u32>(entry_count_ - 1),
          .seed = seed_,
          .free_slots = free_slots,
          .free_count = free_count_,
          .first_unused_slot = first_unused_slot_,
          .finished_records = finished_records_.ensure(open_flows_ + rows),
          .finished_slots = finished_slots_.ensure(open_flows_ + rows),
          .counts = counts_.get(),
          .clients = ClientMemory(clients_.get()),
          .next_record = round.first_record + round.records};
}

FoldResult FlowTable::end_round(const TableView& view, const Round& round) {
  if (round.sweeps) launch(stream_, entry_count_, sweep, view, round);
  const TableCounts counts = report_.fetch(stream_, counts_.get());
  const u32 reused = smaller(counts.allocated, free_count_);
  free_count_ -= reused;
  first_unused_slot_ += counts.allocated - reused;
  add_chunks(annex_chunks_, annex_pointers_.get(), annex_.bytes(), first_unused_slot_);
  taken_entries_ += counts.inserted;
  open_flows_ = open_flows_ + counts.inserted - counts.expired;
  finished_count_ = counts.finished;
  primitives_.sort_pairs(finished_records_.get(), sorted_records_.ensure(finished_count_),
                         finished_slots_.get(), sorted_slots_.ensure(finished_count_), finished_count_,
                         static_cast<int>(larger<u64>(std::bit_width(view.next_record), 1)));
  return {.finished_rows = finished_count_ - counts.muted,
          .open_flows = open_flows_,
          .late_packets = counts.late_packets};
}

}  // namespace wiremill::flow::gpu
