#include "peers.hpp"

#include <hs/hs.h>

#include <numeric>
#include <queue>
#include <stdexcept>

namespace wiremill::bench {

Hyperscan::Hyperscan(const PatternList& patterns) : patterns_(patterns.size()) {
  std::vector<const char*> starts;
  std::vector<std::size_t> sizes;
  for (std::size_t index = 0; index < patterns.size(); ++index) {
    starts.push_back(patterns.bytes(index).data());
    longest_ = larger(longest_, sizes.emplace_back(patterns.bytes(index).size()));
  }
  std::vector<unsigned> numbers(patterns.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  hs_database_t* database = nullptr;
  hs_compile_error_t* error = nullptr;
  if (hs_compile_lit_multi(starts.data(), nullptr, numbers.data(), sizes.data(), patterns.size(),
                           HS_MODE_BLOCK, nullptr, &database, &error) != HS_SUCCESS)
    throw std::runtime_error(error->message);
  database_.reset(database, hs_free_database);
}

Counts Hyperscan::count(ThreadPool& pool, std::string_view text) const {
  constexpr std::size_t piece_bytes = 1 << 20;
  struct alignas(64) Worker {
    std::shared_ptr<hs_scratch_t> scratch;
    /// Bytes that the piece shares with the one before it.
    std::size_t seen = 0;
    std::vector<u32> found;
  };
  const auto on_match = [](unsigned pattern, unsigned long long /*start*/, unsigned long long end,
                           unsigned /*flags*/, void* context) {
    if (auto* worker = static_cast<Worker*>(context); end > worker->seen) worker->found.push_back(pattern);
    return 0;
  };
  std::vector<Worker> workers(pool.worker_slots());
  pool.for_each(divide_up(text.size(), piece_bytes), [&](std::size_t index, unsigned slot) {
    Worker& worker = workers[slot];
    if (hs_scratch_t* scratch = nullptr;
        !worker.scratch && hs_alloc_scratch(database_.get(), &scratch) == HS_SUCCESS)
      worker.scratch.reset(scratch, hs_free_scratch);
    worker.seen = index == 0 ? 0 : longest_ - 1;
    const std::string_view piece = text.substr(index * piece_bytes - worker.seen, piece_bytes + worker.seen);
    if (hs_scan(database_.get(), piece.data(), piece.size(), 0, worker.scratch.get(), on_match, &worker) !=
        HS_SUCCESS)
      throw std::runtime_error("Hyperscan failed");
  });
  Counts counts(patterns_);
  for (const Worker& worker : workers) {
    for (const u32 pattern : worker.found) ++counts[pattern];
  }
  return counts;
}

FullTable::FullTable(const PatternList& patterns)
    : table_(map_zeroed((patterns.total_bytes() + 1) * 256 * sizeof(u32))), suffixes_(patterns.size(), none) {
  for (u32 pattern = 0; pattern < patterns.size(); ++pattern) {
    u32 state = 0;
    for (const u8 byte : patterns.bytes(pattern)) {
      if (row(state)[byte] == 0) {
        row(state)[byte] = outputs_.size();
        outputs_.push_back(none);
      }
      state = row(state)[byte];
    }
    outputs_[state] = pattern;
  }
  // States, each with the one that it fails to.
  std::queue<std::pair<u32, u32>> waiting({{0, 0}});
  for (; !waiting.empty(); waiting.pop()) {
    const auto [state, failure] = waiting.front();
    if (state != 0)
      (outputs_[state] == none ? outputs_[state] : suffixes_[outputs_[state]]) = outputs_[failure];
    for (std::size_t byte = 0; byte < 256; ++byte) {
      const u32 otherwise = state == 0 ? 0 : row(failure)[byte];
      if (row(state)[byte] == 0) {
        row(state)[byte] = otherwise;
      } else {
        waiting.emplace(row(state)[byte], otherwise);
      }
    }
  }
}

Counts FullTable::count(std::string_view text) const {
  Counts counts(suffixes_.size());
  u32 state = 0;
  for (const u8 byte : text) {
    state = row(state)[byte];
    for (u32 pattern = outputs_[state]; pattern != none; pattern = suffixes_[pattern]) ++counts[pattern];
  }
  return counts;
}

}  // namespace wiremill::bench
