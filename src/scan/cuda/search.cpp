#include "scan/search.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <mutex>
#include <utility>

#include "core/cuda/primitives.hpp"
#include "core/cuda/upload.hpp"
#include "core/placement.hpp"
#include "scan/cuda/kernel.hpp"

namespace wiremill::scanning {
namespace {

using cuda::Uploader;

constexpr std::size_t min_host_hits = 1 << 16;

/// What a job's two searches share.
class Shared {
 public:
  explicit Shared(const Job& job)
      : job(job),
        tables(job.automaton.tables_on_gpu(job.resources)),
        memory(job.resources.options.gpu_memory_limit) {}

  /// Text that lies on the GPU needs none.
  Uploader& uploader() {
    std::call_once(made_, [&] { uploader_ = std::make_unique<Uploader>(job.resources.pool); });
    return *uploader_;
  }

  void wait_for_uploads() const {
    if (uploader_) uploader_->wait();
  }

  Job job;
  Tables tables;
  cuda::DeviceMemory memory;

  /// A search kernel fills the GPU, so a sort that is not queued before it waits for its end. While there is
  /// much to sort, the searches therefore take turns.
  std::atomic<bool> has_many_hits = true;
  std::mutex turn;
  cuda::Event turn_ended;

 private:
  std::once_flag made_;
  std::unique_ptr<Uploader> uploader_;
};

class CudaSearch final : public Search {
 public:
  explicit CudaSearch(std::shared_ptr<Shared> shared)
      : shared_(std::move(shared)),
        automaton_(shared_->job.automaton),
        bytes_(shared_->memory),
        found_(shared_->memory),
        sorted_(shared_->memory),
        count_(shared_->memory, 1),
        primitives_(shared_->memory, stream_) {}

  CudaSearch(const CudaSearch&) = delete;
  CudaSearch& operator=(const CudaSearch&) = delete;
  /// An upload that failed half-way may still be writing to this search's memory.
  ~CudaSearch() override { shared_->wait_for_uploads(); }

  void start(const Window& window) override {
    text_ = {.size = window.size, .owned = window.owned};
    if (window.round->place == Device::gpu) {
      text_.bytes = window.round->bytes + window.at;
    } else {
      round_ = window.round;
      text_.bytes = bytes_.ensure(window.size);
      upload(window);
    }
    begin_ = 0;
    ready_ = search();
    round_.reset();
  }

  std::optional<std::span<const Hit>> next() override {
    if (ready_) return std::exchange(ready_, std::nullopt);
    if (begin_ == text_.owned) return std::nullopt;
    return search();
  }

 private:
  void upload(const Window& window) {
    const std::size_t step_bytes = shared_->uploader().buffer_bytes();
    const auto fill = [&](std::size_t step, u8* buffer) {
      const std::size_t at = step * step_bytes;
      const std::size_t size = smaller(step_bytes, window.size - at);
      if (window.round->bytes != nullptr) {
        std::copy_n(window.round->bytes + window.at + at, size, buffer);
      } else {
        window.round->read(window.at + at, {buffer, size});
      }
      return std::span(bytes_.get() + at, size);
    };
    shared_->uploader().upload(divide_up(window.size, step_bytes), fill, stream_, shared_->job.stop);
  }

  /// Goes on from begin_, as far as the hits fit their list.
  std::span<const Hit> search() {
    const u32 most = shared_->job.limits.hits;
    while (true) {
      if (shared_->job.stop.stop_requested()) throw Cancelled();
      const Text part =
          text_.part(begin_, begin_ + smaller(step_, text_.owned - begin_), automaton_.longest());
      const u64 possible = u64{part.owned} * automaton_.patterns().size();
      const auto capacity = static_cast<u32>(part.owned == 1 ? possible : smaller<u64>(possible, most));
      const u64 count = find_and_sort(part, capacity);
      std::span<Hit> hits = download(count > capacity ? 0 : static_cast<u32>(count));
      if (count > capacity || !resolve(part, capacity, hits)) {
        step_ = divide_up(part.owned, 4);
        continue;
      }
      if (larger<u64>(count, hits.size()) < most / 4) step_ = smaller(2 * step_, gpu::max_text_bytes);
      for (Hit& hit : begin_ != 0 ? hits : std::span<Hit>()) hit += make_hit(begin_, 0);
      begin_ += part.owned;
      return hits;
    }
  }

  /// Returns how many hits there are. If they fit, they will be in sorted_.
  u64 find_and_sort(const Text& part, u32 capacity) {
    std::unique_lock turn(shared_->turn, std::defer_lock);
    if (shared_->has_many_hits) {
      turn.lock();
      stream_.follow(shared_->turn_ended);
    }
    stream_.fill_bytes(count_.get(), 0, 1);
    gpu::find_hits(stream_, shared_->tables, part,
                   {.hits = found_.ensure(capacity), .capacity = capacity, .count = count_.get()});
    const u64 count = mailbox_.fetch(stream_, count_.get());
    if (count != 0 && count <= capacity)
      primitives_.sort_keys(found_.get(), sorted_.ensure(count), static_cast<u32>(count),
                            static_cast<int>(std::bit_width(make_hit(part.owned, 0))));
    if (turn) stream_.record(shared_->turn_ended);
    shared_->has_many_hits = count > min_host_hits;
    return count;
  }

  std::span<Hit> download(u32 count) {
    if (count == 0) return {};
    if (count > host_capacity_) {
      host_capacity_ = std::bit_ceil(larger<std::size_t>(count, min_host_hits));
      host_hits_ = cuda::allocate_pinned(host_capacity_ * sizeof(Hit));
    }
    const std::span hits(reinterpret_cast<Hit*>(host_hits_.get()), count);
    stream_.copy(hits.data(), sorted_.get(), count);
    stream_.wait();
    return hits;
  }

  /// Tangled patterns are finished on the host, which needs the text that their hits cover.
  bool resolve(Text part, u32 most, std::span<Hit>& hits) {
    if (!automaton_.tangles().any_among(hits)) return true;
    const u32 begin = start_of(hits.front());
    part = part.part(begin, start_of(hits.back()) + 1, automaton_.longest());
    const Block copy = copy_to(Device::cpu, shared_->job.resources, part.bytes, part.size);
    part.bytes = reinterpret_cast<const u8*>(copy.get());
    resolved_.assign(hits.begin(), hits.end());
    for (Hit& hit : resolved_) hit -= make_hit(begin, 0);
    if (!automaton_.tangles().resolve(part, shared_->tables.ignores_case, most, resolved_)) return false;
    for (Hit& hit : resolved_) hit += make_hit(begin, 0);
    hits = resolved_;
    return true;
  }

  std::shared_ptr<Shared> shared_;
  const Automaton& automaton_;
  cuda::DeviceArray<u8> bytes_;
  cuda::DeviceArray<Hit> found_;
  cuda::DeviceArray<Hit> sorted_;
  cuda::DeviceArray<unsigned long long> count_;
  cuda::Mailbox<unsigned long long> mailbox_;
  Block host_hits_;
  std::size_t host_capacity_ = 0;
  std::vector<Hit> resolved_;
  cuda::Primitives primitives_;
  cuda::Stream stream_;

  /// While the GPU may still fetch from it.
  std::shared_ptr<const Round> round_;
  Text text_;
  u32 begin_ = 0;
  /// How much text to try at once. A flood usually goes on in the next window.
  u32 step_ = gpu::max_text_bytes;
  std::optional<std::span<const Hit>> ready_;
};

}  // namespace

Searches make_cuda_searches(const Job& job) {
  const auto shared = std::make_shared<Shared>(job);
  return {std::make_unique<CudaSearch>(shared), std::make_unique<CudaSearch>(shared)};
}

}  // namespace wiremill::scanning
