#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "core/opened_file.hpp"
#include "wiremill/error.hpp"

namespace wiremill::input {

/// A pipe that ends when `stopped` is set, although its writer goes on.
class StoppablePipe final : public ByteSource {
 public:
  StoppablePipe(OpenedFile file, const std::atomic<bool>& stopped, const std::stop_token& cancel)
      : file_(std::move(file)),
        stopped_(stopped),
        on_cancel_(cancel, [this] { file_.stop->request(); }),
        watcher_([this](const std::stop_token& done) { watch(done); }) {}

  std::size_t read(std::span<u8> into) override {
    try {
      return has_ended_ ? 0 : file_.source->read(into);
    } catch (const Cancelled&) {
      if (!has_ended_) throw;
      return 0;
    }
  }

  std::size_t peek(std::span<u8> into) override { return file_.source->peek(into); }
  [[nodiscard]] u64 stored_position() const override { return file_.source->stored_position(); }

 private:
  /// A signal handler cannot wake a thread, so its flag is looked at now and then.
  void watch(const std::stop_token& done) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never;
    while (!never.wait_for(lock, done, std::chrono::milliseconds(50), [&] { return stopped_.load(); })) {
      if (done.stop_requested()) return;
    }
    has_ended_ = true;
    file_.stop->request();
  }

  OpenedFile file_;
  const std::atomic<bool>& stopped_;
  std::atomic<bool> has_ended_ = false;
  std::stop_callback<std::function<void()>> on_cancel_;
  std::jthread watcher_;
};

}  // namespace wiremill::input
