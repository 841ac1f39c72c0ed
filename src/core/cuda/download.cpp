#include "core/cuda/download.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace wiremill::cuda {
namespace {

constexpr std::size_t staging_bytes = std::size_t{40} << 20;
constexpr std::size_t min_piece_bytes = std::size_t{64} << 10;

}  // namespace

Downloader::Downloader(ThreadPool& pool)
    : pool_(pool),
      piece_bytes_(
          std::clamp(std::bit_floor(staging_bytes / pool.worker_slots()), min_piece_bytes, huge_page_bytes)),
      staging_(allocate_pinned(piece_bytes_ * pool.worker_slots())),
      arrived_(pool.worker_slots()) {}

void Downloader::download(const Stream& stream, const std::byte* from, std::span<std::byte> to) {
  pool_.for_each(divide_up(to.size(), huge_page_bytes), [&](std::size_t page, unsigned worker) {
    std::byte* staging = staging_.get() + worker * piece_bytes_;
    const std::size_t end = smaller(to.size(), (page + 1) * huge_page_bytes);
    for (std::size_t at = page * huge_page_bytes; at < end; at += piece_bytes_) {
      const std::size_t size = smaller(piece_bytes_, end - at);
      stream.copy(staging, from + at, size);
      stream.record(arrived_[worker]);
      to[at] = std::byte{0};  // Takes the page fault while the bytes are on their way.
      arrived_[worker].wait();
      std::memcpy(&to[at], staging, size);
    }
  });
}

}  // namespace wiremill::cuda
