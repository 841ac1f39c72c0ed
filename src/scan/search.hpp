// The seam between the scan and its back ends.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>

#include "scan/automaton.hpp"
#include "scan/round.hpp"

namespace wiremill::scanning {

/// Sizes that no result depends on, except `traffic_round_bytes`, which sets the order of rows. Tests shrink
/// them.
struct Limits {
  u32 window_bytes = 256U << 20;
  /// What one core takes at a time. It stays in its cache.
  u32 piece_bytes = 256U << 10;
  /// More hits than this are found and handed over in several steps.
  u32 hits = 4U << 20;
  u32 pipe_round_bytes = 8U << 20;
  u32 traffic_round_bytes = 64U << 20;
  u32 vector_bits = 512;
};

/// A stretch of a round that 32 bits can address.
struct Window {
  std::shared_ptr<const Round> round;
  u64 at = 0;
  u32 size = 0;
  u32 owned = 0;
};

/// Searches one window after another. Its calls may come from different threads, but not at once.
class Search {
 public:
  virtual ~Search() = default;

  /// Does as much as can be done before anyone takes the hits.
  virtual void start(const Window& window) = 0;

  /// The next hits in order, which may be none, or nothing at the window's end. Valid until the next call.
  virtual std::optional<std::span<const Hit>> next() = 0;
};

struct Job {
  Resources& resources;
  const Automaton& automaton;
  Limits limits;
  std::stop_token stop;
};

/// Two, so that one window is searched while the hits of the other are used.
using Searches = std::array<std::unique_ptr<Search>, 2>;

Searches make_cpu_searches(const Job& job);
Searches make_cuda_searches(const Job& job);

}  // namespace wiremill::scanning
