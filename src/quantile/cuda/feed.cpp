#include "quantile/cuda/feed.hpp"

namespace wiremill::quantile::gpu {
namespace {

constexpr std::size_t max_window_bytes = std::size_t{512} << 20;

static_assert(step_values * sizeof(u64) <= cuda::Uploader::min_buffer_bytes);

}  // namespace

Feed::Feed(const BackendOptions& options, cuda::DeviceMemory& memory, std::size_t memory_bytes,
           const cuda::Stream& stream)
    : options_(options), memory_bytes_(memory_bytes), stream_(stream), copies_(memory) {}

/// A pass that failed half-way may still be at work on the copies.
Feed::~Feed() {
  if (uploader_) uploader_->wait();
  cudaStreamSynchronize(stream_.get());
}

void Feed::take(const Series& series) {
  series_ = &series;
  resident_.clear();
  if (series.device != Device::gpu) return;
  for (const Piece& piece : series.pieces) resident_.push_back(piece.values);
}

void Feed::pass(bool will_repeat, const std::function<void(const Values&)>& use) {
  for (const Values& values : resident_) use(values);
  if (!resident_.empty()) return;

  const std::size_t width = width_of(series_->type);
  const std::size_t bytes = series_->size() * width;
  const u64 window = larger(step_values, smaller(max_window_bytes, memory_bytes_ / 2) / width);
  const bool stays = series_->size() <= 2 * window || (will_repeat && bytes <= memory_bytes_);
  u8* const memory = copies_.ensure(stays ? bytes : 2 * window * width);
  for (std::size_t first = 0, turn = 0; first < series_->pieces.size(); turn ^= 1) {
    if (!stays) used_[turn].wait();
    const Values values =
        upload(first, window, memory + (stays ? series_->starts[first] : turn * window) * width);
    use(values);
    stream_.record(used_[turn]);
    if (stays) resident_.push_back(values);
  }
}

Values Feed::upload(std::size_t& first, u64 room, u8* to) {
  cuda::Uploader& uploader = uploader_ ? *uploader_ : uploader_.emplace(options_.resources.pool);
  const std::vector<u64>& starts = series_->starts;
  const std::size_t width = width_of(series_->type);
  const u64 origin = starts[first];
  std::vector<std::size_t> cuts{first};
  for (; first < series_->pieces.size() && starts[first + 1] - origin <= room; ++first) {
    if ((starts[first + 1] - starts[cuts.back()]) * width > uploader.buffer_bytes()) cuts.push_back(first);
  }
  cuts.push_back(first);

  const auto fill = [&](std::size_t step, u8* buffer) {
    visit_working(series_->type, [&]<class T>(T) {
      auto* out = reinterpret_cast<T*>(buffer);
      for (std::size_t index = cuts[step]; index < cuts[step + 1]; ++index)
        out = series_->pieces[index].copy_to(out);
    });
    return std::span(to + (starts[cuts[step]] - origin) * width,
                     to + (starts[cuts[step + 1]] - origin) * width);
  };
  uploader.upload(cuts.size() - 1, fill, stream_, options_.stop);
  return {.column = {.values = to},
          .type = series_->type,
          .count = starts[first] - origin,
          .device = Device::gpu};
}

}  // namespace wiremill::quantile::gpu
