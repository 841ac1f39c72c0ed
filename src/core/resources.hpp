#pragma once

#include <memory>

#include "core/memory.hpp"
#include "core/portable.hpp"
#include "core/thread_pool.hpp"
#include "wiremill/context.hpp"

namespace wiremill {

/// What a Context owns.
struct Resources {
  ContextOptions options;
  ThreadPool pool;
  std::shared_ptr<MemoryPool> memory = std::make_shared<MemoryPool>();

  Resources(const ContextOptions& options, unsigned threads) : options(options), pool(threads) {}
};

/// Whether CUDA's start-up has been paid for already.
bool gpu_is_started();

/// Starts CUDA, or throws DeviceError with the reason why it cannot.
void require_gpu();

unsigned usable_cores();

/// For hash tables of what the network sends, so that no input can be made to collide.
u64 random_hash_seed();

}  // namespace wiremill
