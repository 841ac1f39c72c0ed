#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace wiremill {

enum class Device : std::uint8_t { automatic, cpu, gpu };

/// "auto", "cpu" or "gpu".
std::string_view name_of(Device device);

/// The inverse of name_of. Throws UsageError.
Device parse_device(std::string_view name);

struct ContextOptions {
  /// `automatic` picks the faster device for each job, and never fails for lack of a GPU.
  Device device = Device::automatic;
  /// Worker threads; 0 is one for each core that the process may use.
  unsigned threads = 0;
  /// Bytes of GPU memory that one job may take; 0 is all. What does not fit goes to host memory.
  std::size_t gpu_memory_limit = 0;

  bool operator==(const ContextOptions&) const = default;
};

inline constexpr unsigned max_threads = 1024;

struct Resources;

/// The device choice, worker threads and reusable memory that operations run on.
/// Copies share them, and several threads may use one context at once.
class Context {
 public:
  /// Starts neither threads nor CUDA: both wait until a job needs them.
  explicit Context(const ContextOptions& options = {});

  [[nodiscard]] const ContextOptions& options() const;
  [[nodiscard]] unsigned threads() const;
  [[nodiscard]] Resources& resources() const { return *resources_; }

 private:
  std::shared_ptr<Resources> resources_;
};

std::string_view version();

}  // namespace wiremill
