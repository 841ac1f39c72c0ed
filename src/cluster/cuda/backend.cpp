#include "cluster/backend.hpp"

#include <array>
#include <optional>

#include "cluster/cuda/kernels.hpp"
#include "core/cuda/download.hpp"
#include "core/cuda/upload.hpp"

namespace wiremill::cluster {
namespace {

using namespace gpu;
using cuda::DeviceArray;

constexpr std::size_t max_window_rows = std::size_t{1} << 26;
constexpr std::size_t max_streamed_bytes = std::size_t{512} << 20;
/// A label, a weight, a distance and a tie.
constexpr std::size_t bytes_beside_row = 28;

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(Job job)
      : job_(std::move(job)), data_(job_.data), memory_(job_.resources.options.gpu_memory_limit) {
    const std::size_t room = memory_.budget() / 8 * 7;
    const bool is_on_gpu = data_.device == Device::gpu;
    stays_ = is_on_gpu || data_.rows * (data_.row_bytes() + bytes_beside_row) <= room;
    window_rows_ = stays_ ? max_window_rows
                          : larger(smaller(room / 4, max_streamed_bytes) / data_.row_bytes() / block_rows,
                                   std::size_t{1}) *
                                block_rows;
    window_rows_ = smaller(window_rows_, max_window_rows);
    resident_ = is_on_gpu ? data_.blocks[0].data : nullptr;
    if (!is_on_gpu) copies_.ensure((stays_ ? data_.rows : 2 * window_rows_) * data_.row_bytes());
    ties_.ensure(smaller(data_.rows, window_rows_));
    labels_.ensure(data_.rows);
    if (!data_.weights.empty()) weights_.assign(data_.weights, stream_);
  }

  CudaBackend(const CudaBackend&) = delete;
  CudaBackend& operator=(const CudaBackend&) = delete;
  ~CudaBackend() override {
    if (uploader_) uploader_->wait();
  }

  std::vector<Moments> survey() override {
    const std::size_t size = data_.blocks.size() * data_.columns;
    Moments* const moments = moments_.ensure(size);
    pass([&](const Window& window, std::size_t first) {
      gpu::survey(stream_, window, moments + first / block_rows * data_.columns);
    });
    std::vector<Moments> found(size);
    fetch(moments, std::span(found));
    return found;
  }

  void restart(const Frame& frame, const Centres& first) override {
    const u32 slabs = slabs_for(data_.columns);
    const std::size_t padded = round_up(first.size(), group_centres);
    std::vector<double> origin = frame.origin;
    origin.resize(std::size_t{slabs} * slab_columns);
    targets_ = {
        .count = static_cast<u32>(first.size()),
        .columns = data_.columns,
        .slabs = slabs,
        .scale = frame.scale_for(first),
        .centres = centres_.ensure(first.values.size()),
        .origin = origin_.assign(origin, stream_),
        .float_origin = float_origin_.assign(std::vector<float>(origin.begin(), origin.end()), stream_),
        .fragments = fragments_.ensure(padded * slabs * 4),
        .squared_lengths = squared_lengths_.ensure(padded)};
    ledger_ = {.counts = counts_.ensure(1),
               .ties = ties_.get(),
               .sums = nullptr,
               .copies = 1,
               .units = units_.assign(frame.units, stream_),
               .fraction_unit = frame.fraction_unit};
    stream_.fill_bytes(labels_.get(), no_label, data_.rows);
    cuda::check(cudaStreamSynchronize(stream_.get()), "start a fit");
  }

  u64 step(const Centres& centres, Sums* sums) override {
    if (sums != nullptr && ledger_.sums == nullptr) {
      ledger_.copies = std::clamp<std::size_t>((1 << 19) / sums->size(), 1, 64);
      ledger_.sums = sums_.zeroed((ledger_.copies + 1) * sums->size(), stream_);
    }
    centres_.assign(centres.values, stream_);
    prepare(stream_, targets_);
    stream_.fill_bytes(ledger_.counts, 0, 1);
    pass([&](const Window& window, std::size_t first) {
      if (first != 0) stream_.fill_bytes(&ledger_.counts->ties, 0, 1);
      gpu::step(stream_, window, targets_, ledger_);
    });
    if (sums != nullptr) {
      i64* const total = ledger_.sums + ledger_.copies * sums->size();
      add_copies(stream_, ledger_.sums, ledger_.copies, sums->size(), total);
      fetch(total, std::span(*sums));
    }
    return cuda::receive(stream_, ledger_.counts, 1)[0].changed;
  }

  void measure(std::span<i32> labels, std::span<double> squared_distances) override {
    double* const distances = distances_.ensure(data_.rows);
    pass([&](const Window& window, std::size_t first) {
      gpu::measure(stream_, window, targets_.centres, distances + first);
    });
    fetch(labels_.get(), labels);
    fetch(distances, squared_distances);
  }

  Centres rows_at(std::span<const u64> rows) override {
    if (data_.device == Device::cpu) return rows_on_host(data_, rows);
    Centres found(rows.size(), data_.columns);
    gather(stream_, resident_, data_.type, data_.columns, chosen_.assign(rows, stream_), rows.size(),
           gathered_.ensure(found.values.size()));
    fetch(gathered_.get(), std::span(found.values));
    return found;
  }

 private:
  /// Rows that do not stay on the GPU are copied a window at a time, each while the one before is used.
  void pass(const std::function<void(const Window&, std::size_t first)>& use) {
    for (std::size_t first = 0, turn = 0; first < data_.rows; first += window_rows_, turn ^= 1) {
      if (job_.stop.stop_requested()) throw Cancelled();
      const std::size_t rows = smaller(window_rows_, data_.rows - first);
      const std::size_t offset = (stays_ ? first : turn * window_rows_) * data_.row_bytes();
      if (resident_ == nullptr) {
        used_[turn].wait();
        upload(first, rows, copies_.get() + offset);
      }
      use({.data = (resident_ != nullptr ? resident_ : copies_.get()) + offset,
           .type = data_.type,
           .rows = static_cast<u32>(rows),
           .columns = data_.columns,
           .weights = data_.weights.empty() ? nullptr : weights_.get() + first,
           .labels = labels_.get() + first},
          first);
      if (resident_ == nullptr) stream_.record(used_[turn]);
    }
    if (stays_ && resident_ == nullptr) resident_ = copies_.get();
  }

  void upload(std::size_t first, std::size_t rows, std::byte* to) {
    cuda::Uploader& uploader = uploader_ ? *uploader_ : uploader_.emplace(job_.resources.pool);
    const std::size_t step_rows = uploader.buffer_bytes() / data_.row_bytes();
    const auto fill = [&](std::size_t step, u8* buffer) {
      const std::size_t count = smaller(step_rows, rows - step * step_rows);
      data_.copy_rows(first + step * step_rows, count, reinterpret_cast<std::byte*>(buffer));
      return std::span(reinterpret_cast<u8*>(to) + step * step_rows * data_.row_bytes(),
                       count * data_.row_bytes());
    };
    uploader.upload(divide_up(rows, step_rows), fill, stream_, job_.stop);
  }

  template <class T>
  void fetch(const T* from, std::span<T> to) {
    if (to.size_bytes() < huge_page_bytes) return cuda::receive(stream_, from, to);
    (downloader_ ? *downloader_ : downloader_.emplace(job_.resources.pool))
        .download(stream_, reinterpret_cast<const std::byte*>(from), std::as_writable_bytes(to));
  }

  Job job_;
  const Dataset& data_;
  cuda::DeviceMemory memory_;
  bool stays_;
  std::size_t window_rows_;
  const std::byte* resident_;
  Targets targets_{};
  Ledger ledger_{};
  DeviceArray<std::byte> copies_{memory_};
  DeviceArray<double> weights_{memory_};
  DeviceArray<i32> labels_{memory_};
  DeviceArray<double> distances_{memory_};
  DeviceArray<Tie> ties_{memory_};
  DeviceArray<Moments> moments_{memory_};
  DeviceArray<double> centres_{memory_};
  DeviceArray<double> origin_{memory_};
  DeviceArray<float> float_origin_{memory_};
  DeviceArray<double> units_{memory_};
  DeviceArray<uint4> fragments_{memory_};
  DeviceArray<float> squared_lengths_{memory_};
  DeviceArray<i64> sums_{memory_};
  DeviceArray<Counts> counts_{memory_};
  DeviceArray<u64> chosen_{memory_};
  DeviceArray<double> gathered_{memory_};
  std::array<cuda::Event, 2> used_;
  std::optional<cuda::Uploader> uploader_;
  std::optional<cuda::Downloader> downloader_;
  cuda::Stream stream_;
};

}  // namespace

std::unique_ptr<Backend> make_cuda_backend(const Job& job) { return std::make_unique<CudaBackend>(job); }

}  // namespace wiremill::cluster
