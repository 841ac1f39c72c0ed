#pragma once

#include <cstdint>
#include <memory>

#include "wiremill/context.hpp"
#include "wiremill/table.hpp"

// The ABI of the Arrow C Data interface, under the guard that every implementation of it shares.
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

// NOLINTBEGIN(modernize-macro-to-enum)
#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4
// NOLINTEND(modernize-macro-to-enum)

extern "C" {

struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  std::int64_t flags;
  std::int64_t n_children;
  ArrowSchema** children;
  ArrowSchema* dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  std::int64_t length;
  std::int64_t null_count;
  std::int64_t offset;
  std::int64_t n_buffers;
  std::int64_t n_children;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};
}
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

extern "C" {

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema* out);
  int (*get_next)(ArrowArrayStream*, ArrowArray* out);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};
}
#endif

namespace wiremill {

/// Describes the batches that export_table makes. Addresses and labels are text.
void export_schema(const Schema& schema, ArrowSchema* out);

/// Hands a table over as a struct array. Numbers and times are shared, not copied.
void export_table(const Context& context, const Table& table, ArrowArray* out);

/// Takes over a struct array in host memory, without copying. Its columns may be numbers, fixed-size lists of
/// them without nulls, utf8, and timestamps in nanoseconds. Throws UsageError.
Table import_table(const ArrowSchema& schema, ArrowArray* array);

/// Takes over a stream of such arrays. Throws UsageError; this and next() throw Error if the stream fails.
std::unique_ptr<TableSource> import_stream(ArrowArrayStream* stream);

}  // namespace wiremill
