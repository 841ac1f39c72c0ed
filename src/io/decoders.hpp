// Parquet and Arrow IPC files, as parts that can be decoded at the same time.
#pragma once

#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

namespace wiremill::io {

using Batch = std::shared_ptr<arrow::RecordBatch>;
using StoredFile = std::shared_ptr<arrow::io::RandomAccessFile>;

/// Returns null at the end.
using NextBatch = std::function<Batch()>;

/// Starts on a part of the file. It serves one part at a time, and outlives what it returns.
using PartDecoder = std::function<NextBatch(std::size_t part)>;

struct Decoders {
  std::shared_ptr<arrow::Schema> schema;
  std::size_t parts = 0;
  /// Makes a decoder of some fields, in rising order, for batches of at most so many rows.
  std::function<PartDecoder(const std::vector<int>& fields, std::int64_t batch_rows)> make;
};

/// These and the decoders throw Error.
Decoders open_parquet_decoders(const StoredFile& file);
Decoders open_ipc_decoders(const StoredFile& file);

}  // namespace wiremill::io
