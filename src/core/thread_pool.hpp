#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace wiremill {

/// Runs loops on a fixed number of threads. Several threads may submit loops at once; the oldest goes first,
/// and background loops fill the gaps that the others leave.
class ThreadPool {
 public:
  /// Takes the loop index, and a number below worker_slots() that no concurrent call of this loop has.
  using Body = std::function<void(std::size_t index, unsigned worker)>;

  /// A background loop's calls last long, and call give_way() now and then.
  enum class Priority : std::uint8_t { foreground, background };

  explicit ThreadPool(unsigned threads) : threads_(threads) {}
  ~ThreadPool();

  [[nodiscard]] unsigned threads() const { return threads_; }

  /// One more than threads(): the last slot is the submitting thread's.
  [[nodiscard]] unsigned worker_slots() const { return threads_ + 1; }
  [[nodiscard]] unsigned caller_slot() const { return threads_; }

  /// Calls body for 0 to count - 1, starting them in that order, and waits. The first exception ends the
  /// loop early and is rethrown. A body must not submit a loop itself.
  void for_each(std::size_t count, const Body& body, Priority priority = Priority::foreground);

  /// Lends this worker to the foreground loops that wait, if any do.
  void give_way(unsigned worker);

 private:
  struct Loop;

  void linger() const;
  void work(unsigned worker);
  void serve_first(std::unique_lock<std::mutex>& lock, unsigned worker);

  unsigned threads_;
  std::mutex mutex_;
  std::condition_variable wake_;
  /// The foreground ones come first.
  std::deque<Loop*> loops_;
  std::atomic<std::size_t> foreground_loops_ = 0;
  bool stopping_ = false;
  std::atomic<bool> has_work_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace wiremill
