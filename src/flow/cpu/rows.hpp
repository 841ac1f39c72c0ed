#pragma once

#include <span>

#include "core/thread_pool.hpp"
#include "flow/cpu/finished_row.hpp"
#include "flow/row_writer.hpp"

namespace wiremill::flow::cpu {

/// The columns in which the rows may have anything but zero.
ColumnSet survey_rows(ThreadPool& pool, std::span<const FinishedRow> rows);

struct RowOutput {
  Convention convention;
  Annex annex;
  const ColumnPlaces& places;
  std::span<std::byte> block;
};

/// Computes the columns of finished flows, on all threads.
void write_rows(ThreadPool& pool, std::span<const FinishedRow> rows, const RowOutput& output);

}  // namespace wiremill::flow::cpu
