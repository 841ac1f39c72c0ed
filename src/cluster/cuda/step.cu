// One step of Lloyd's iteration. The first kernel labels every row whose best score stands out and moves it
// in the sums; the second does so for the near ties that are left.
#include "cluster/cuda/distance.cuh"
#include "cluster/cuda/scores.cuh"
#include "core/types.hpp"

namespace wiremill::cluster::gpu {
namespace {

using cuda::all_lanes;
using cuda::block_threads;
using cuda::lane_index;
using cuda::warp_threads;

constexpr float infinity = std::numeric_limits<float>::infinity();

/// One warp for each centre, including those that pad the last group.
__global__ void prepare_centres(Targets targets) {
  const std::size_t centre = cuda::thread_index() / warp_threads;
  double squares = 0;
  for (u32 quad = lane_index(); quad < 4 * targets.slabs; quad += warp_threads) {
    float values[lane_columns] = {};
    for (u32 at = 0, column = quad * lane_columns;
         at < lane_columns && column < targets.columns && centre < targets.count; ++at, ++column) {
      const double scaled =
          (targets.centres[centre * targets.columns + column] - targets.origin[column]) * targets.scale;
      squares += scaled * scaled;
      values[at] = static_cast<float>(-2 * scaled);
    }
    const std::size_t step = (centre / group_centres * targets.slabs + quad / 4) * 2 + centre / 8 % 2;
    targets.fragments[step * warp_threads + centre % 8 * 4 + quad % 4] = split(values);
  }
  for (u32 apart = warp_threads / 2; apart != 0; apart /= 2)
    squares += __shfl_xor_sync(all_lanes, squares, apart);
  if (lane_index() == 0)
    targets.squared_lengths[centre] = centre < targets.count ? static_cast<float>(squares) : infinity;
}

__device__ void add_to(i64& sum, i64 amount) {
  if (amount != 0)
    atomicAdd(reinterpret_cast<unsigned long long*>(&sum), static_cast<unsigned long long>(amount));
}

/// For all lanes of a warp, each with a row and its label or no_label. Returns how many labels changed.
template <class T>
__device__ u32 relabel(const Window& window, const Targets& targets, const Ledger& ledger, u32 row, i32 label,
                       i32 before) {
  const u32 changes = __ballot_sync(all_lanes, label != no_label && label != before);
  if ((changes >> lane_index() & 1) != 0) window.labels[row] = label;
  if (ledger.sums == nullptr) return __popc(changes);
  const std::size_t width = window.columns + 1;
  i64* const sums = ledger.sums + blockIdx.x % ledger.copies * (2 * width * targets.count);
  for (u32 left = changes; left != 0; left &= left - 1) {
    const int lane = __ffs(static_cast<int>(left)) - 1;
    const std::size_t moved = __shfl_sync(all_lanes, row, lane);
    const i32 to = __shfl_sync(all_lanes, label, lane);
    const i32 from = __shfl_sync(all_lanes, before, lane);
    const double weight = window.weights != nullptr ? __ldg(window.weights + moved) : 1;
    for (u32 column = lane_index(); column < width; column += warp_threads) {
      const double value = column < window.columns
                               ? __ldg(static_cast<const T*>(window.data) + moved * window.columns + column)
                               : 1;
      const Fixed fixed = to_fixed(value * weight * __ldg(ledger.units + column), ledger.fraction_unit);
      add_to(sums[2 * width * to + column], fixed.whole);
      add_to(sums[2 * width * to + width + column], fixed.fraction);
      if (from == no_label) continue;
      add_to(sums[2 * width * from + column], -fixed.whole);
      add_to(sums[2 * width * from + width + column], -fixed.fraction);
    }
  }
  return __popc(changes);
}

__device__ void count_changes(const Ledger& ledger, u32 changes) {
  if (lane_index() == 0) add_to(reinterpret_cast<i64&>(ledger.counts->changed), changes);
}

struct Lead {
  float best = infinity;
  float second = infinity;
  u32 centre = 0;

  __device__ void add(float score, u32 scored) {
    second = fminf(second, fmaxf(best, score));
    centre = score < best ? scored : centre;
    best = fminf(best, score);
  }

  /// Joins those of the four lanes that share a row.
  __device__ void join() {
    for (u32 apart = 1; apart < 4; apart *= 2) {
      second = fminf(second, __shfl_xor_sync(all_lanes, second, apart));
      const float score = __shfl_xor_sync(all_lanes, best, apart);
      add(score, __shfl_xor_sync(all_lanes, centre, apart));
    }
  }
};

template <class T, u32 Slabs>
__global__ void __launch_bounds__(block_threads, Slabs <= 5 ? 3 : 2)
    propose(const __grid_constant__ Window window, const __grid_constant__ Targets targets,
            Tolerance tolerance, Ledger ledger) {
  const auto groups = static_cast<u32>(divide_up(targets.count, group_centres));
  u32 changes = 0;
  for (u32 first = blockIdx.x * block_threads; first < window.rows; first += gridDim.x * block_threads) {
    // After the scores, each of a row's four lanes goes on with another of its rows.
    const u32 row = first + threadIdx.x - lane_index() + own_row(lane_index() % 4);
    const i32 before = row < window.rows ? window.labels[row] : no_label;
    Scorer<T, Slabs> scorer(window, targets, smaller(first + threadIdx.x, window.rows - 1));
    Lead leads[lane_rows];
    for (u32 group = 0; group < groups; ++group) {
      // Warps that keep in step find each other's centres in the cache.
      if (group % 16 == 15 && groups > 32) __syncthreads();
      typename Scorer<T, Slabs>::Scores scores;
      scorer.score(group, scores);
#pragma unroll
      for (u32 at = 0; at < lane_rows * lane_centres; ++at)
        leads[at % lane_rows].add(scores[at % lane_rows][at / lane_rows],
                                  group * group_centres + own_centre(at / lane_rows));
    }
    Lead lead;
    float squared_length = 0;
#pragma unroll
    for (u32 index = 0; index < lane_rows; ++index) {
      leads[index].join();
      const float squares = scorer.squared_length(index);
      if (index != lane_index() % 4) continue;
      lead = leads[index];
      squared_length = squares;
    }
    const float threshold = tolerance.threshold(lead.best, squared_length);
    const bool is_tie = lead.second <= threshold;
    if (row < window.rows && is_tie)
      ledger.ties[atomicAdd(&ledger.counts->ties, 1)] = {.row = row, .threshold = threshold};
    changes += relabel<T>(window, targets, ledger, row,
                          row < window.rows && !is_tie ? static_cast<i32>(lead.centre) : no_label, before);
  }
  count_changes(ledger, changes);
}

/// For all lanes. Each gets a bit for every centre of a group whose score for its own row is up to the
/// threshold.
__device__ u32 list_close(const float (&scores)[lane_rows][lane_centres],
                          const float (&thresholds)[lane_rows]) {
  u32 listed = 0;
#pragma unroll
  for (u32 index = 0; index < lane_rows; ++index) {
    u32 bits = 0;
#pragma unroll
    for (u32 centre = 0; centre < lane_centres; ++centre)
      bits |= scores[index][centre] <= thresholds[index] ? 1U << own_centre(centre) : 0;
    bits |= __shfl_xor_sync(all_lanes, bits, 1);
    bits |= __shfl_xor_sync(all_lanes, bits, 2);
    bits = __shfl_sync(all_lanes, bits, lane_index() % 8 * 4);
    if (lane_index() / 8 == index) listed = bits;
  }
  return listed;
}

struct Nearest {
  double distance = std::numeric_limits<double>::infinity();
  i32 label = no_label;

  /// For all lanes. Each run of them measures one listed centre for one of its rows at a time.
  template <class T>
  __device__ void measure(const Window& window, const Targets& targets, u32 own_row, u32 first_centre,
                          u32 listed) {
    const auto lowest = [](u32 bits) { return larger(__ffs(static_cast<int>(bits)) - 1, 0); };
    const u32 run = lane_index() - lane_index() % strands;
    while (const u32 waiting = __ballot_sync(all_lanes, listed != 0)) {
      const u32 own = waiting >> run & ((1U << strands) - 1);
      const u32 served = run + lowest(own);
      const std::size_t centre = first_centre + lowest(__shfl_sync(all_lanes, listed, served));
      const std::size_t row = __shfl_sync(all_lanes, own_row, served);
      const double found =
          shared_squared_distance(static_cast<const T*>(window.data) + row * window.columns,
                                  targets.centres + centre * window.columns, own != 0 ? window.columns : 0);
      if (lane_index() != served || own == 0) continue;
      listed &= listed - 1;
      label = found < distance ? static_cast<i32>(centre) : label;
      distance = smaller(distance, found);
    }
  }
};

template <class T, u32 Slabs>
__global__ void __launch_bounds__(block_threads)
    settle(const __grid_constant__ Window window, const __grid_constant__ Targets targets, Ledger ledger) {
  const u32 ties = ledger.counts->ties;
  u32 changes = 0;
  for (u32 at = cuda::thread_index(); at - lane_index() < ties; at += gridDim.x * block_threads) {
    const Tie tie = ledger.ties[smaller(at, ties - 1)];
    Scorer<T, Slabs> scorer(window, targets, tie.row);
    float thresholds[lane_rows];
#pragma unroll
    for (u32 index = 0; index < lane_rows; ++index)
      thresholds[index] = __shfl_sync(all_lanes, at < ties ? tie.threshold : -infinity, own_row(index));
    Nearest nearest;
    for (u32 group = 0; group * group_centres < targets.count; ++group) {
      typename Scorer<T, Slabs>::Scores scores;
      scorer.score(group, scores);
      nearest.measure<T>(window, targets, tie.row, group * group_centres, list_close(scores, thresholds));
    }
    changes += relabel<T>(window, targets, ledger, tie.row, nearest.label,
                          at < ties ? window.labels[tie.row] : no_label);
  }
  count_changes(ledger, changes);
}

template <class T, u32 Slabs>
void launch_step(const cuda::Stream& stream, const Window& window, const Targets& targets,
                 const Ledger& ledger) {
  if constexpr (Slabs < most_slabs) {
    if (targets.slabs > Slabs) return launch_step<T, Slabs + 1>(stream, window, targets, ledger);
  }
  static const std::size_t proposing =
      cuda::resident_blocks(propose<T, Slabs>, block_threads, 0) * block_threads;
  static const std::size_t settling =
      cuda::resident_blocks(settle<T, Slabs>, block_threads, 0) * block_threads;
  cuda::launch(stream, smaller<std::size_t>(window.rows, proposing), propose<T, Slabs>, window, targets,
               tolerance_for(targets), ledger);
  cuda::launch(stream, smaller<std::size_t>(window.rows, settling), settle<T, Slabs>, window, targets,
               ledger);
}

}  // namespace

void prepare(const cuda::Stream& stream, const Targets& targets) {
  cuda::launch(stream, round_up(targets.count, group_centres) * warp_threads, prepare_centres, targets);
}

void step(const cuda::Stream& stream, const Window& window, const Targets& targets, const Ledger& ledger) {
  visit_real(window.type, [&]<class T>(T) { launch_step<T, 1>(stream, window, targets, ledger); });
}

}  // namespace wiremill::cluster::gpu
