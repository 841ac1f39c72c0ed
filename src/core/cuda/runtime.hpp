// Owners for CUDA's handles.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include "wiremill/error.hpp"

namespace wiremill::cuda {

inline void check(cudaError_t error, const char* action) {
  if (error != cudaSuccess)
    throw DeviceError(std::string("the GPU failed to ") + action + ": " + cudaGetErrorString(error));
}

/// Makes the first GPU this thread's current one for a while, whichever another library has chosen.
class OnFirstGpu {
 public:
  OnFirstGpu() {
    check(cudaGetDevice(&previous_), "name itself");
    if (previous_ != 0) check(cudaSetDevice(0), "become current");
  }
  OnFirstGpu(const OnFirstGpu&) = delete;
  OnFirstGpu& operator=(const OnFirstGpu&) = delete;
  ~OnFirstGpu() {
    if (previous_ != 0) cudaSetDevice(previous_);
  }

 private:
  int previous_ = 0;
};

class Event {
 public:
  enum class Waiting : std::uint8_t { spin, sleep };

  Event() : Event(Waiting::spin) {}
  explicit Event(Waiting waiting) {
    const unsigned flags = cudaEventDisableTiming | (waiting == Waiting::sleep ? cudaEventBlockingSync : 0);
    check(cudaEventCreateWithFlags(&event_, flags), "create an event");
  }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { cudaEventDestroy(event_); }

  [[nodiscard]] cudaEvent_t get() const { return event_; }

  /// Returns at once if the event was never recorded.
  void wait() const { check(cudaEventSynchronize(event_), "finish its work"); }

 private:
  cudaEvent_t event_ = nullptr;
};

/// Waits for its work when it is destroyed, so declare it after the memory that the work uses.
class Stream {
 public:
  Stream() { check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "create a stream"); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() {
    cudaStreamSynchronize(stream_);
    cudaStreamDestroy(stream_);
  }

  [[nodiscard]] cudaStream_t get() const { return stream_; }
  void wait() const {
    record(finished_);
    finished_.wait();
  }
  void record(const Event& event) const { check(cudaEventRecord(event.get(), stream_), "record an event"); }

  /// Holds later work back until the event's work is done.
  void follow(const Event& event) const {
    check(cudaStreamWaitEvent(stream_, event.get()), "order its streams");
  }

  template <class T>
  void copy(T* to, const T* from, std::size_t count) const {
    if (count != 0)
      check(cudaMemcpyAsync(static_cast<void*>(to), static_cast<const void*>(from), count * sizeof(T),
                            cudaMemcpyDefault, stream_),
            "copy");
  }

  template <class T>
  void fill_bytes(T* to, int byte, std::size_t count) const {
    if (count != 0) check(cudaMemsetAsync(to, byte, count * sizeof(T), stream_), "fill memory");
  }

 private:
  cudaStream_t stream_ = nullptr;
  Event finished_{Event::Waiting::sleep};  ///< Spinning would take a core from the threads that read.
};

}  // namespace wiremill::cuda
