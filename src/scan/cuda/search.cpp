#include "scan/search.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <utility>

#include "core/cuda/primitives.hpp"
#include "core/placement.hpp"
#include "scan/cuda/kernel.hpp"

namespace wiremill::scanning {
namespace {

/// Moves text to the GPU on all threads. Each fills one of its two pinned buffers while the other is sent.
class Uploader {
 public:
  explicit Uploader(ThreadPool& pool)
      : pool_(pool),
        piece_bytes_(std::clamp(std::bit_floor(pinned_bytes / 2 / pool.worker_slots()), min_piece_bytes,
                                max_piece_bytes)),
        pinned_(cuda::allocate_pinned(2 * piece_bytes_ * pool.worker_slots())),
        lanes_(pool.worker_slots()) {}

  /// Later work on `user` waits for the text.
  void upload(const Window& window, u8* to, const cuda::Stream& user, const std::stop_token& stop) {
    const auto send = [&](std::size_t piece, unsigned worker) {
      pool_.give_way(worker);
      if (stop.stop_requested()) throw Cancelled();
      Lane& lane = lanes_[worker];
      const std::scoped_lock lock(lane.mutex);
      lane.half ^= 1;
      const std::size_t at = piece * piece_bytes_;
      const std::span buffer(reinterpret_cast<u8*>(pinned_.get()) + (2 * worker + lane.half) * piece_bytes_,
                             smaller(piece_bytes_, window.size - at));
      lane.sent[lane.half].wait();
      if (window.round->bytes != nullptr) {
        std::memcpy(buffer.data(), window.round->bytes + window.at + at, buffer.size());
      } else {
        window.round->read(window.at + at, buffer);
      }
      lane.stream.copy(to + at, buffer.data(), buffer.size());
      lane.stream.record(lane.sent[lane.half]);
    };
    pool_.for_each(divide_up(window.size, piece_bytes_), send, ThreadPool::Priority::background);
    for (Lane& lane : lanes_) {
      lane.stream.record(lane.reached);
      user.follow(lane.reached);
    }
  }

  void wait() const {
    for (const Lane& lane : lanes_) cudaStreamSynchronize(lane.stream.get());
  }

 private:
  static constexpr std::size_t pinned_bytes = std::size_t{72} << 20;
  static constexpr std::size_t min_piece_bytes = std::size_t{128} << 10;
  static constexpr std::size_t max_piece_bytes = std::size_t{1} << 20;

  struct Lane {
    /// Two uploads may share the callers' lane.
    std::mutex mutex;
    unsigned half = 0;
    std::array<cuda::Event, 2> sent;
    cuda::Event reached;
    cuda::Stream stream;
  };

  ThreadPool& pool_;
  std::size_t piece_bytes_;
  Block pinned_;
  std::vector<Lane> lanes_;
};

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
      text_.bytes = bytes_.ensure(window.size);
      shared_->uploader().upload(window, bytes_.get(), stream_, shared_->job.stop);
    }
    begin_ = 0;
    ready_ = search();
  }

  std::optional<std::span<const Hit>> next() override {
    if (ready_) return std::exchange(ready_, std::nullopt);
    if (begin_ == text_.owned) return std::nullopt;
    return search();
  }

 private:
  /// Goes on from begin_, as far as the hits fit their list.
  std::span<const Hit> search() {
    const u32 most = shared_->job.limits.hits;
    while (true) {
      if (shared_->job.stop.stop_requested()) throw Cancelled();
      const Text part =
          text_.part(begin_, begin_ + smaller(step_, text_.owned - begin_), automaton_.longest());
      const u64 possible = u64{part.owned} * automaton_.patterns().size();
      const auto capacity = static_cast<u32>(part.owned == 1 ? possible : smaller<u64>(possible, most));
      stream_.fill_bytes(count_.get(), 0, 1);
      gpu::find_hits(stream_, shared_->tables, part,
                     {.hits = found_.ensure(capacity), .capacity = capacity, .count = count_.get()});
      const u64 count = mailbox_.fetch(stream_, count_.get());
      if (count > capacity) {
        step_ = divide_up(part.owned, 4);
        continue;
      }
      if (count < most / 4) step_ = smaller(2 * step_, gpu::max_text_bytes);
      const std::span<Hit> hits = fetch(part, static_cast<u32>(count));
      for (Hit& hit : begin_ != 0 ? hits : std::span<Hit>()) hit += make_hit(begin_, 0);
      begin_ += part.owned;
      return hits;
    }
  }

  std::span<Hit> fetch(const Text& part, u32 count) {
    constexpr std::size_t min_host_hits = 1 << 16;
    if (count == 0) return {};
    if (count > host_capacity_) {
      host_capacity_ = std::bit_ceil(larger<std::size_t>(count, min_host_hits));
      host_hits_ = cuda::allocate_pinned(host_capacity_ * sizeof(Hit));
    }
    const std::span hits(reinterpret_cast<Hit*>(host_hits_.get()), count);
    primitives_.sort_keys(found_.get(), sorted_.ensure(count), count,
                          static_cast<int>(std::bit_width(make_hit(part.owned, 0))));
    stream_.copy(hits.data(), sorted_.get(), count);
    stream_.wait();
    return automaton_.repeats().any_among(hits) ? confirm(part, hits) : hits;
  }

  /// Repetitive patterns are finished on the host, which needs the text that their hits cover.
  std::span<Hit> confirm(Text part, std::span<Hit> hits) {
    const u32 begin = start_of(hits.front());
    part = part.part(begin, start_of(hits.back()) + 1, automaton_.longest());
    const Block copy = copy_to(Device::cpu, shared_->job.resources, part.bytes, part.size);
    part.bytes = reinterpret_cast<const u8*>(copy.get());
    for (Hit& hit : hits) hit -= make_hit(begin, 0);
    hits = hits.first(automaton_.repeats().confirm(part, shared_->tables.ignores_case, hits));
    for (Hit& hit : hits) hit += make_hit(begin, 0);
    return hits;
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
  cuda::Primitives primitives_;
  cuda::Stream stream_;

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
