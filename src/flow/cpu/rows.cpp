#include "flow/cpu/rows.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "core/memory.hpp"
#include "core/prefetch.hpp"

namespace wiremill::flow::cpu {
namespace {

constexpr std::size_t word_rows = 64;
constexpr std::size_t piece_rows = 1024;

__attribute__((always_inline)) inline void prefetch_row(std::span<const FinishedRow> rows,
                                                        std::size_t current) {
  constexpr std::size_t lead = 6;
  if (current + lead >= rows.size()) return;
  const FinishedRow& row = rows[current + lead];
  if (row.is_lone()) {
    prefetch(row.lone());
  } else {
    prefetch(row.flow());
  }
}

/// With the sides fixed, the compiler works out most of a one-packet row in advance.
template <u8 Sender, class Visitor>
WIREMILL_HD_INLINE void visit_lone_from(Identity identity, Observation packet, u32 steps, Visitor& visitor) {
  identity.opener = packet.side = Sender;
  Flow flow{.identity = identity, .life = {}, .statistics = {}};
  flow.statistics.add(packet, Arrival::ordinary);
  flow.life = {.start = packet.time, .last = packet.time, .packets = 1};
  const Step step(packet);
  visit_row<Convention::native>({.flow = flow, .steps = &step}, steps, visitor);
}

/// Gives the same native columns as visiting lone.grown().
template <class Visitor>
WIREMILL_HD_INLINE void visit_lone(const LoneFlow& lone, u32 steps, Visitor& visitor) {
  const Lifecycle life = lone.lifecycle();
  const u8 client = life.client;
  Identity identity = lone.identity;
  if (client == 1) identity.key = identity.key.turned();
  identity.end_cause = life.reported_reason(identity.end_cause);
  if (lone.packet.side == client) {
    visit_lone_from<0>(identity, lone.packet, steps, visitor);
  } else {
    visit_lone_from<1>(identity, lone.packet, steps, visitor);
  }
}

template <Convention Layout, class Visitor>
WIREMILL_HD_INLINE void visit_finished(const FinishedRow& row, const Annex& annex, Visitor& visitor) {
  std::optional<Flow> grown;
  Step step{};
  if (row.is_lone()) {
    if constexpr (Layout == Convention::native) {
      visit_lone(row.lone(), annex.steps, visitor);
      return;
    }
    grown = row.lone().grown();
    step = Step(row.lone().packet);
  }
  visit_row<Layout>(grown ? Row{.flow = *grown, .link = &row.lone().link, .steps = &step}
                          : Row{.flow = row.flow(),
                                .link = annex.link_in(annex_of(row.flow())),
                                .steps = annex.steps_in(annex_of(row.flow()))},
                    annex.steps, visitor);
}

/// Writes the rows that share one word of each validity bitmap.
template <Convention Layout>
void write_word(std::span<const FinishedRow> rows, std::size_t first, const RowOutput& output) {
  const ColumnPlaces& places = output.places;
  std::byte* const block = output.block.data();
  std::array<u64, max_columns> words{};
  for (std::size_t row = first; row < smaller(rows.size(), first + word_rows); ++row) {
    prefetch_row(rows, row);
    const auto set_bit = [&words, bit = row - first](u32 column, bool defined) {
      words[column] |= static_cast<u64>(defined) << bit;
    };
    RowWriter<decltype(set_bit)> writer{.places = places, .block = block, .row = row, .validity = set_bit};
    visit_finished<Layout>(rows[row], output.annex, writer);
  }
  for (std::size_t column = 0; column < max_columns; ++column) {
    if (places.validity[column] == ColumnPlaces::absent) continue;
    reinterpret_cast<u64*>(block + places.validity[column])[first / word_rows] = words[column];
  }
}

}  // namespace

ColumnSet survey_rows(ThreadPool& pool, std::span<const FinishedRow> rows) {
  // Among longer flows nearly every column is used, and finding the others would cost more than it saves.
  const bool only_lone = std::ranges::all_of(rows, &FinishedRow::is_lone);
  std::vector<ColumnSet> found(only_lone ? divide_up(rows.size(), piece_rows) : 0);
  pool.for_each(found.size(), [&](std::size_t piece, unsigned) {
    ColumnSet used{};
    for (std::size_t row = piece * piece_rows; row < smaller(rows.size(), (piece + 1) * piece_rows); ++row) {
      prefetch_row(rows, row);
      ColumnSurvey survey{.used = used};
      visit_lone(rows[row].lone(), 0, survey);
    }
    found[piece] = used;
  });
  ColumnSet used{};
  if (!only_lone) used.fill(1);
  for (const ColumnSet& more : found) std::ranges::transform(used, more, used.begin(), std::bit_or{});
  return used;
}

void write_rows(ThreadPool& pool, std::span<const FinishedRow> rows, const RowOutput& output) {
  const auto write = for_convention(output.convention, [](auto layout) { return &write_word<layout.value>; });
  if (rows.size() > piece_rows) populate(pool, output.block.data(), output.block.size());
  pool.for_each(divide_up(rows.size(), piece_rows), [&](std::size_t piece, unsigned) {
    const std::size_t end = smaller(rows.size(), (piece + 1) * piece_rows);
    for (std::size_t first = piece * piece_rows; first < end; first += word_rows) {
      write(rows, first, output);
    }
  });
}

}  // namespace wiremill::flow::cpu
