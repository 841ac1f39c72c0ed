#include "core/memory.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdint>
#include <fstream>
#include <iterator>
#include <new>
#include <utility>

#include "core/portable.hpp"

namespace wiremill {
namespace {

constexpr std::size_t max_spare_bytes = std::size_t{256} << 20;
constexpr std::size_t page_bytes = 4096;
constexpr std::align_val_t cache_line{64};

}  // namespace

std::size_t usable_memory() {
  std::size_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0) bytes = smaller<std::size_t>(bytes, limit.rlim_cur);
  if (std::size_t limit = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> limit)
    bytes = smaller(bytes, limit);
  return bytes;
}

Block map_zeroed(std::size_t bytes) {
  const std::size_t mapped = round_up(bytes, huge_page_bytes) + huge_page_bytes;
  void* base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) throw std::bad_alloc();
  madvise(base, mapped, MADV_HUGEPAGE);
  const auto address = reinterpret_cast<std::uintptr_t>(base);
  return {static_cast<std::byte*>(base) + (round_up(address, huge_page_bytes) - address),
          [base, mapped](std::byte*) { munmap(base, mapped); }};
}

void populate(ThreadPool& pool, std::byte* memory, std::size_t bytes) {
  pool.for_each(divide_up(bytes, huge_page_bytes), [&](std::size_t index, unsigned) {
    const std::size_t end = smaller(bytes, (index + 1) * huge_page_bytes);
    for (std::size_t at = index * huge_page_bytes; at < end; at += page_bytes) memory[at] = std::byte{0};
  });
}

Block MemoryPool::allocate(std::size_t bytes) {
  if (bytes < huge_page_bytes) {
    return {static_cast<std::byte*>(operator new(bytes, cache_line)),
            [](std::byte* memory) { operator delete(memory, cache_line); }};
  }
  bytes = round_up(bytes, huge_page_bytes);
  Block block;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = spare_.lower_bound(bytes); found != spare_.end() && found->first <= 4 * bytes) {
      bytes = found->first;
      block = std::move(spare_.extract(found).mapped());
      spare_bytes_ -= bytes;
    } else if (found != spare_.begin() && 2 * std::prev(found)->first >= bytes) {
      // Batches vary a little in size. Without this, each new largest would leave one more block behind.
      spare_bytes_ -= spare_.extract(std::prev(found)).key();
    }
  }
  if (!block) block = map_zeroed(bytes);
  std::byte* memory = block.get();
  return {memory, [pool = weak_from_this(), block = std::move(block), bytes](std::byte*) mutable {
            if (const auto alive = pool.lock()) alive->recycle(std::move(block), bytes);
          }};
}

void MemoryPool::recycle(Block block, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (spare_bytes_ + bytes > max_spare_bytes) return;
  spare_bytes_ += bytes;
  spare_.emplace(bytes, std::move(block));
}

}  // namespace wiremill
