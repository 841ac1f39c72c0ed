// Finding patterns in files and in the traffic of captures.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "wiremill/capture.hpp"
#include "wiremill/matcher.hpp"
#include "wiremill/table.hpp"

namespace wiremill {

struct ScanOptions {
  /// Scan a capture's bytes as any other file's, and not as traffic.
  bool raw = false;
  /// Give one row for each input and pattern that occurs in it, with the number of matches.
  bool count = false;
  /// For TCP streams and IP fragments.
  std::size_t reassembly_bytes = std::size_t{1} << 30;
};

/// What became of the traffic in the captures.
struct TrafficStats {
  std::uint64_t packets_read = 0;
  /// By reason.
  std::map<std::string, std::uint64_t> bytes_not_scanned;
  /// Bytes of a stream or a datagram that came again. The first copy is the one that is scanned.
  std::uint64_t bytes_resent = 0;
  /// How often an active stream had to make room, by giving up its gaps or by being dropped.
  std::uint64_t streams_forgotten = 0;
};

struct ScanStats {
  Device device = Device::cpu;
  unsigned threads = 0;
  /// Why the device is not the one that was asked for, if it is not.
  std::string device_note;
  /// `paths` has every file that was found.
  CaptureReport input;
  std::uint64_t patterns = 0;
  std::uint64_t bytes_scanned = 0;
  std::uint64_t matches = 0;
  /// Absent if no input is scanned as traffic.
  std::optional<TrafficStats> traffic;
};

std::string to_json(const ScanStats& stats, double seconds);

namespace scanning {
class Engine;
}

/// The matches in files, folders, standard input ("-") or bytes, as a table. Inputs are taken in the given
/// order, and each by itself. What cannot be read is listed in the stats.
class ScanReader final : public TableSource {
 public:
  /// Lists and probes the inputs. Throws UsageError, DeviceError, or IoError if none of them exists.
  /// Once `cancel` is requested, this and next() throw Cancelled soon.
  ScanReader(const Context& context, const Matcher& matcher, const std::vector<CaptureInput>& inputs,
             const ScanOptions& options = {}, const std::stop_token& cancel = {});
  ~ScanReader() override;

  [[nodiscard]] const Schema& schema() const override;
  std::optional<Table> next() override;
  [[nodiscard]] std::uint64_t row_number(std::size_t row) const override;

  /// Complete once next() has returned nothing. Not to be called while next() runs.
  [[nodiscard]] const ScanStats& stats() const;

  /// Safe on any thread.
  [[nodiscard]] Progress progress() const;

 private:
  std::unique_ptr<scanning::Engine> engine_;
};

}  // namespace wiremill
