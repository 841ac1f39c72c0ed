// From what a user names to the list of captures to read.
#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "capture/file_cursor.hpp"
#include "core/thread_pool.hpp"
#include "wiremill/capture.hpp"

namespace wiremill::capture {

struct Source {
  CaptureInput input;
  std::string name;
  bool found_in_folder = false;
  /// Absent for a pipe, which can be read only once.
  std::optional<u64> size;
  /// Judged by its first records. Absent for a compressed file or a pipe.
  std::optional<u64> expected_records;
  /// See FileCursor::due. Known without the file being open.
  Nanoseconds due = no_time;
  /// If the input is open already.
  std::unique_ptr<ByteSource> opened;
  std::unique_ptr<FileCursor> cursor;

  void open(std::size_t block_bytes, const std::stop_token& stop);

  /// Throws FormatError if the open file has declared link types and none of them can be decoded.
  void require_supported_link() const;
};

/// The files that the inputs name, folders included, each once and in an order that does not depend on the
/// order of the inputs. Throws IoError.
std::vector<Source> list_sources(const std::vector<CaptureInput>& inputs, CaptureReport& report);

/// Finds out when each source starts, and drops those that are no captures. A file that the user named must
/// be one or the start of one; in a folder it is reported instead. Throws IoError or FormatError.
void probe_sources(std::vector<Source>& sources, ThreadPool& pool, std::size_t block_bytes,
                   const std::stop_token& stop, CaptureReport& report);

/// Rethrows the current exception with the source's name in its message.
[[noreturn]] void rethrow_named(const Source& source);

}  // namespace wiremill::capture
