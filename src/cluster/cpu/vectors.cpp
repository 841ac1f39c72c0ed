// Highway compiles this file once for each instruction set.
#include "cluster/cpu/vectors.hpp"

#include <array>
#include <bit>
#include <cstring>
#include <limits>

#include "core/prefetch.hpp"

#define HWY_WANT_AVX3_DL
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cluster/cpu/vectors.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace wiremill::cluster::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, column_multiple>;
using Words = hn::RebindToSigned<Floats>;
using Vector = hn::Vec<Words>;
constexpr std::size_t lanes = hn::MaxLanes(Floats());
/// With tile_rows, as many sums as leave registers for the operands.
constexpr std::size_t tile_vectors = lanes == 16 ? 4 : 2;

/// Adds the products of both halves of each word. Highway 1.0 has no operation that keeps them in their
/// lanes.
HWY_INLINE Vector add_products(Vector sums, Vector a, Vector b) {
#if HWY_TARGET == HWY_AVX3_DL
  // GCC 12 copies the sums back and forth around the intrinsic.
  asm("vpdpwssd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
  return sums;
#elif HWY_TARGET == HWY_AVX3
  return sums + Vector{_mm512_madd_epi16(a.raw, b.raw)};
#elif HWY_TARGET == HWY_AVX2
  return sums + Vector{_mm256_madd_epi16(a.raw, b.raw)};
#else
  const auto low = [](Vector words) { return hn::ShiftRight<16>(hn::ShiftLeft<16>(words)); };
  return sums + low(a) * low(b) + hn::ShiftRight<16>(a) * hn::ShiftRight<16>(b);
#endif
}

/// Asks for every other line of a coming row. Asking for all rows at once would stall until they have
/// arrived.
HWY_INLINE void prefetch_part(const Batch& batch, std::size_t row, std::size_t parity) {
  for (std::size_t at = parity * cache_line_bytes; at < batch.coming_bytes + cache_line_bytes;
       at += 2 * cache_line_bytes)
    prefetch_ahead(batch.coming[row], at);
}

void round_rows(const float* rows, const Batch& given) {
  const Floats floats;
  const hn::Rebind<i16, Floats> halves;
  const Batch batch = given;
  for (std::size_t row = 0; row < batch.rows; ++row) {
    auto squares = hn::Zero(floats);
    for (std::size_t at = row * batch.stride; at < (row + 1) * batch.stride; at += lanes)
      squares = hn::MulAdd(hn::LoadU(floats, rows + at), hn::LoadU(floats, rows + at), squares);
    batch.squared_lengths[row] = hn::GetLane(hn::SumOfLanes(floats, squares));
  }
  for (std::size_t row = 0; row < batch.rows; ++row)
    batch.units[row] = larger(std::sqrt(batch.squared_lengths[row]), 0x1p-30F) / rounded_length;
  for (std::size_t row = 0; row < batch.rows; ++row) {
    prefetch_part(batch, row, 0);
    const auto stretch = hn::Set(floats, 1 / batch.units[row]);
    for (std::size_t at = row * batch.stride; at < (row + 1) * batch.stride; at += lanes)
      hn::StoreU(hn::DemoteTo(halves, hn::NearestInt(hn::LoadU(floats, rows + at) * stretch)), halves,
                 batch.values + at);
  }
}

template <std::size_t Vectors>
HWY_INLINE void score_tile(const Batch& batch, const Panels& panels, std::size_t first_row,
                           std::size_t first_centre, float* scores) {
  const Floats floats;
  const Words words;
  const std::size_t pairs = panels.column_pairs;
  const i32* const centres = panels.pairs + first_centre * pairs;
  const i16* const rows = batch.values + first_row * batch.stride;
  Vector sums[tile_rows][Vectors];  // NOLINT(modernize-avoid-c-arrays)
#pragma GCC unroll 24
  for (std::size_t at = 0; at < tile_rows * Vectors; ++at) sums[at / Vectors][at % Vectors] = hn::Zero(words);
  std::size_t pair = 0;
  do {
    Vector loaded[Vectors];  // NOLINT(modernize-avoid-c-arrays)
#pragma GCC unroll 4
    for (std::size_t at = 0; at < Vectors; ++at)
      loaded[at] = hn::LoadU(words, centres + (at * pairs + pair) * lanes);
#pragma GCC unroll 6
    for (std::size_t row = 0; row < tile_rows; ++row) {
      i32 word = 0;
      std::memcpy(&word, rows + row * batch.stride + 2 * pair, sizeof word);
#pragma GCC unroll 4
      for (std::size_t at = 0; at < Vectors; ++at)
        sums[row][at] = add_products(sums[row][at], hn::Set(words, word), loaded[at]);
    }
  } while (++pair < pairs);
#pragma GCC unroll 24
  for (std::size_t at = 0; at < tile_rows * Vectors; ++at) {
    const std::size_t row = first_row + at / Vectors;
    const std::size_t centre = first_centre + at % Vectors * lanes;
    const auto product =
        hn::ConvertTo(floats, sums[at / Vectors][at % Vectors]) * hn::Set(floats, batch.units[row]);
    hn::StoreU(hn::MulAdd(product, hn::LoadU(floats, panels.units + centre),
                          hn::LoadU(floats, panels.squared_lengths + centre)),
               floats, scores + row * panels.centres + centre);
  }
}

void score(const Batch& given_batch, const Panels& given_panels, float* scores) {
  const Batch batch = given_batch;
  const Panels panels = given_panels;
  std::size_t centre = 0;
  for (; centre + tile_vectors * lanes <= panels.centres; centre += tile_vectors * lanes) {
    for (std::size_t row = 0; row < batch.rows; row += tile_rows)
      score_tile<tile_vectors>(batch, panels, row, centre, scores);
  }
  for (; centre < panels.centres; centre += lanes) {
    for (std::size_t row = 0; row < batch.rows; row += tile_rows)
      score_tile<1>(batch, panels, row, centre, scores);
  }
}

/// Each stage goes through all rows, so that one row's long chain of latencies does not hold up the next.
void shortlist(const Batch& given, const float* scores, u32 centres, const Tolerance& given_tolerance,
               Shortlists& out) {
  const Floats floats;
  const Batch batch = given;
  const Tolerance tolerance = given_tolerance;
  const auto far = hn::Set(floats, std::numeric_limits<float>::infinity());
  for (std::size_t row = 0; row < batch.rows; ++row) {
    auto least = far;
    for (std::size_t at = row * centres; at < (row + 1) * centres; at += lanes)
      least = hn::Min(least, hn::LoadU(floats, scores + at));
    out.best[row] = hn::GetLane(hn::MinOfLanes(floats, least));
  }
  WIREMILL_INDEPENDENT
  for (std::size_t row = 0; row < batch.rows; ++row)
    out.threshold[row] = tolerance.threshold(out.best[row], batch.squared_lengths[row]);
  for (std::size_t row = 0; row < batch.rows; ++row) {
    prefetch_part(batch, row, 1);
    const auto threshold = hn::Set(floats, out.threshold[row]);
    auto least = far;
    u32 count = 0;
    u32 centre = 0;
    for (u32 at = 0; at < centres; at += lanes) {
      const auto some = hn::LoadU(floats, scores + row * centres + at);
      least = hn::Min(least, hn::IfThenElse(some <= threshold, far, some));
      u32 bits = 0;
      hn::StoreMaskBits(floats, some <= threshold, reinterpret_cast<u8*>(&bits));
      count += std::popcount(bits);
      centre += std::popcount(bits) * (at + std::countr_zero(bits));
    }
    out.count[row] = count;
    out.centre[row] = centre;
    out.next[row] = hn::GetLane(hn::MinOfLanes(floats, least));
  }
}

Loops loops() { return {.lanes = lanes, .round = round_rows, .score = score, .shortlist = shortlist}; }

}  // namespace
}  // namespace wiremill::cluster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wiremill::cluster::cpu {

Loops widest_loops([[maybe_unused]] u32 most_bits) {
#if HWY_TARGETS & HWY_AVX3_DL
  if (most_bits >= 512 && __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512vbmi2"))
    return N_AVX3_DL::loops();
#endif
#if HWY_TARGETS & HWY_AVX3
  if (most_bits >= 512 && __builtin_cpu_supports("x86-64-v4")) return N_AVX3::loops();
#endif
#if HWY_TARGETS & HWY_AVX2
  if (most_bits >= 256 && __builtin_cpu_supports("x86-64-v3")) return N_AVX2::loops();
#endif
  return HWY_STATIC_DISPATCH(loops)();
}

}  // namespace wiremill::cluster::cpu
#endif
