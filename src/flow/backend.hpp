// What a device must do for the flow engine. The rules are shared; a back end only schedules them.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "core/resources.hpp"
#include "core/table_layout.hpp"
#include "flow/fragments.hpp"
#include "flow/round.hpp"
#include "flow/row_writer.hpp"
#include "packet/decode.hpp"

namespace wiremill::flow {

using SkipCounts = std::array<u64, packet::skip_names.size()>;

/// Room for the decoded packets of one round, on the back end's device.
class PacketStore {
 public:
  virtual ~PacketStore() = default;
};

/// What decoding found in a round besides its packets.
struct Findings {
  SkipCounts skipped{};
  std::vector<Fragment> fragments;
};

/// What the host has learnt of a round's packets since they were decoded.
struct Amendments {
  /// These replace the packets in their places.
  std::span<const Fragment> resolved;
  /// The places of the packets that get trait::noted, in order.
  std::span<const u32> noted;
};

struct FoldResult {
  std::size_t finished_rows = 0;
  std::size_t open_flows = 0;
  /// Packets that came after their row was written early, of the rows that have now ended.
  u64 late_packets = 0;
  /// In no fixed order, and without those that a muted row took.
  std::vector<NotedPacket> noted;
};

struct BackendOptions {
  packet::DecodeOptions decode;
  Convention convention = Convention::native;
  Annex annex;
  u32 round_records = 0;
  /// A hint for sizing; the results do not depend on it.
  u64 expected_records = 0;
};

/// The calls up to flush() come from the reading side of the pipeline, and run at the same time as the rest.
class Backend {
 public:
  virtual ~Backend() = default;

  /// How many rounds the reader should stay ahead of what the folding needs.
  [[nodiscard]] virtual u32 read_ahead_rounds() const = 0;

  /// The store lives until the last round has been folded.
  virtual PacketStore& make_store() = 0;

  /// Decodes frames into a store from `position` on, now or later. Called on several workers at once.
  virtual void decode(PacketStore& store, u32 position, const u8* bytes,
                      std::span<const packet::Frame> frames, unsigned worker) = 0;

  /// Whether nothing has been put off, of a store whose every frame was given to decode().
  [[nodiscard]] virtual bool has_started_on_all(const PacketStore& store) const = 0;

  /// Starts whatever decode() has put off.
  virtual void flush() = 0;

  /// Waits until a store for which nothing is put off has been decoded. Called once for each use of a store.
  virtual Findings collect(PacketStore& store) = 0;

  /// Adds a round's packets to their flows. Frees the store for reuse, and forgets the finished rows of the
  /// round before.
  virtual FoldResult fold(PacketStore& store, const Amendments& amendments, const Round& round) = 0;

  /// The round's finished rows are ordered by their first record. This says in which columns some of them may
  /// have anything but zero. Only for the native layout.
  virtual ColumnSet survey_rows(std::size_t first, std::size_t count) = 0;

  /// Writes them to a block that lies on the host or on the back end's own device.
  virtual void write_rows(std::size_t first, std::size_t count, const ColumnPlaces& places,
                          std::span<std::byte> block, Device where) = 0;
};

std::unique_ptr<Backend> make_cpu_backend(Resources& resources, const BackendOptions& options);

/// Only in a build with CUDA. Throws DeviceError.
std::unique_ptr<Backend> make_cuda_backend(Resources& resources, const BackendOptions& options);

}  // namespace wiremill::flow
