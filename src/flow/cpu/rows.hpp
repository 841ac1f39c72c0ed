#pragma once

#include <span>

#include "core/thread_pool.hpp"
#include "flow/cpu/partition.hpp"
#include "flow/row_writer.hpp"

namespace wiremill::flow::cpu {

/// Computes the columns of finished flows, on all threads.
void write_rows(ThreadPool& pool, std::span<const FinishedRow> rows, const ColumnPlaces& places,
                std::span<std::byte> block);

}  // namespace wiremill::flow::cpu
