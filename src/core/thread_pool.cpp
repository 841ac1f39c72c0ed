#include "core/thread_pool.hpp"

#include <algorithm>
#include <chrono>
#include <exception>

namespace wiremill {

struct ThreadPool::Loop {
  Loop(std::size_t count, const Body& body) : count(count), body(body) {}

  std::size_t count;
  const Body& body;
  std::atomic<std::size_t> next = 0;
  // The rest is guarded by the pool's mutex.
  unsigned active_workers = 0;
  bool done = false;
  std::exception_ptr failure;
  std::condition_variable finished;

  std::exception_ptr drain(unsigned worker) {
    try {
      for (std::size_t index = next++; index < count; index = next++) body(index, worker);
      return nullptr;
    } catch (...) {
      next = count;
      return std::current_exception();
    }
  }
};

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(mutex_);
    has_work_ = stopping_ = true;
  }
  wake_.notify_all();
}

void ThreadPool::for_each(std::size_t count, const Body& body, Priority priority) {
  if (count == 0) return;
  if (count == 1) {
    body(0, caller_slot());
    return;
  }
  Loop loop(count, body);
  std::unique_lock lock(mutex_);
  while (workers_.size() < std::min<std::size_t>(count, threads_)) {
    workers_.emplace_back([this, worker = static_cast<unsigned>(workers_.size())] { work(worker); });
  }
  const std::size_t place = priority == Priority::foreground ? foreground_loops_++ : loops_.size();
  loops_.insert(loops_.begin() + static_cast<std::ptrdiff_t>(place), &loop);
  has_work_ = true;
  lock.unlock();
  wake_.notify_all();
  lock.lock();
  loop.finished.wait(lock, [&] { return loop.done; });
  if (loop.failure) std::rethrow_exception(loop.failure);
}

/// The next loop usually follows sooner than a sleeping core wakes, above all in a virtual machine.
void ThreadPool::linger() const {
  const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds(500);
  while (!has_work_.load(std::memory_order_relaxed) && std::chrono::steady_clock::now() < until)
    std::this_thread::yield();
}

void ThreadPool::work(unsigned worker) {
  std::unique_lock lock(mutex_);
  while (true) {
    if (loops_.empty()) {
      lock.unlock();
      linger();
      lock.lock();
    }
    wake_.wait(lock, [&] { return stopping_ || !loops_.empty(); });
    if (stopping_) return;
    serve_first(lock, worker);
  }
}

void ThreadPool::give_way(unsigned worker) {
  if (foreground_loops_.load(std::memory_order_relaxed) == 0 || worker == caller_slot()) return;
  std::unique_lock lock(mutex_);
  while (foreground_loops_ != 0) serve_first(lock, worker);
}

void ThreadPool::serve_first(std::unique_lock<std::mutex>& lock, unsigned worker) {
  Loop& loop = *loops_.front();
  const bool is_foreground = foreground_loops_ != 0;
  ++loop.active_workers;
  lock.unlock();
  std::exception_ptr failure = loop.drain(worker);
  lock.lock();
  if (!loop.failure) loop.failure = std::move(failure);
  if (std::erase(loops_, &loop) != 0 && is_foreground) --foreground_loops_;
  has_work_ = !loops_.empty() || stopping_;
  if (--loop.active_workers == 0) {
    loop.done = true;
    loop.finished.notify_one();
  }
}

}  // namespace wiremill
