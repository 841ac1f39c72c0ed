// The rows that are clustered, wherever they lie.
#pragma once

#include <span>
#include <vector>

#include "cluster/arithmetic.hpp"
#include "core/memory.hpp"
#include "core/spill_file.hpp"
#include "core/types.hpp"
#include "wiremill/kmeans.hpp"

namespace wiremill::cluster {

struct RowBlock {
  /// In memory, or else in the dataset's file.
  const std::byte* data = nullptr;
  u64 offset = 0;
  Block storage;
};

struct Dataset {
  Dataset(Type type, std::size_t columns) : type(type), columns(static_cast<u32>(columns)) {}
  /// Its rows lie one after the other, and must stay.
  explicit Dataset(const Matrix& matrix);

  [[nodiscard]] std::size_t row_bytes() const { return columns * traits_of(type).width; }
  [[nodiscard]] std::size_t rows_in(std::size_t block) const {
    return smaller(block_rows, rows - block * block_rows);
  }
  [[nodiscard]] double weight(std::size_t row) const { return weights.empty() ? 1 : weights[row]; }

  /// These are for rows on the host. A block's rows are read into `room` unless they are in memory.
  [[nodiscard]] const std::byte* load(std::size_t block, std::vector<std::byte>& room) const;
  void copy_rows(std::size_t first, std::size_t count, std::byte* out) const;

  /// float32 or float64.
  Type type;
  u32 columns;
  std::size_t rows = 0;
  /// On the GPU, the blocks follow each other without a gap.
  Device device = Device::cpu;
  std::vector<RowBlock> blocks;
  std::shared_ptr<SpillFile> file;
  /// On the host; empty if all are 1.
  std::span<const double> weights;
};

/// Calls visit(rows, first, count, worker) for each block on the host, on all threads.
template <class Visit>
void for_each_block(ThreadPool& pool, const std::stop_token& stop, const Dataset& data, const Visit& visit) {
  std::vector<std::vector<std::byte>> rooms(pool.worker_slots());
  pool.for_each(data.blocks.size(), [&](std::size_t block, unsigned worker) {
    if (stop.stop_requested()) throw Cancelled();
    const std::byte* const bytes = data.load(block, rooms[worker]);
    visit_real(data.type, [&]<class T>(T) {
      visit(reinterpret_cast<const T*>(bytes), block * block_rows, data.rows_in(block), worker);
    });
  });
}

}  // namespace wiremill::cluster
