#pragma once

#include <optional>

#include "capture/part.hpp"
#include "wiremill/capture.hpp"

namespace wiremill::capture {

/// Records from files or from an interface.
class Stream {
 public:
  virtual ~Stream() = default;

  /// Files deliver at least `records` more, or all that are left. An interface delivers at most that many,
  /// and returns within a fraction of a second. Returns whether any may be left.
  virtual bool read(u64 records, const PartConsumer& consume) = 0;

  [[nodiscard]] virtual u64 records_read() const = 0;
  [[nodiscard]] virtual const CaptureReport& report() const = 0;

  /// A rough count of the records in the inputs that can be read on all threads, and whether all can be.
  [[nodiscard]] virtual u64 expected_plain_records() const { return 0; }
  [[nodiscard]] virtual bool all_plain() const { return false; }

  /// Only an interface has one: the time up to which its packets have been delivered.
  [[nodiscard]] virtual std::optional<Nanoseconds> watermark() const { return std::nullopt; }

  /// Safe on any thread.
  [[nodiscard]] virtual Progress progress() const = 0;

  /// Ends an interface's stream with the packets that have arrived. Safe on any thread and in a signal
  /// handler.
  virtual void stop() {}
};

}  // namespace wiremill::capture
