#include <fmt/format.h>

#include <array>
#include <chrono>
#include <climits>
#include <ctime>
#include <filesystem>
#include <mutex>
#include <thread>
#include <utility>

#include "core/sleep.hpp"
#include "wiremill/output.hpp"

namespace wiremill {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::system_clock;

std::string before_ending(fs::path path, const std::string& addition) {
  return path.replace_filename(path.stem().string() + addition + path.extension().string());
}

std::string free_name(const std::string& pattern, std::time_t time) {
  std::tm fields{};
  std::array<char, PATH_MAX> name{};
  std::strftime(name.data(), name.size(), pattern.c_str(), gmtime_r(&time, &fields));
  std::string path = name.data();
  for (int copy = 2; fs::exists(path); ++copy) path = before_ending(name.data(), fmt::format("_{}", copy));
  if (fs::path(path).has_parent_path()) fs::create_directories(fs::path(path).parent_path());
  return path;
}

class RotatingSink final : public TableSink {
 public:
  RotatingSink(std::string pattern, unsigned seconds, OpenFile open)
      : pattern_(pattern.find('%') != std::string::npos ? std::move(pattern)
                                                        : before_ending(pattern, "-%Y%m%dT%H%M%SZ")),
        seconds_(seconds),
        open_(std::move(open)) {
    open_file();  // Now, so that a place that cannot be written is refused at once.
    timer_ = std::jthread([this](const std::stop_token& stop) { keep_time(stop); });
  }

  void write(const Table& table) override {
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    close_if_due();
    if (!file_) open_file();
    file_->write(table);
  }

  void finish() override {
    timer_ = {};
    if (failure_) std::rethrow_exception(failure_);
    if (file_) file_->finish();
  }

 private:
  [[nodiscard]] std::time_t period_now() const {
    return Clock::to_time_t(Clock::now()) / seconds_ * seconds_;
  }

  void open_file() {
    period_ = period_now();
    // The file is for another program to pick up.
    file_ = open_(free_name(pattern_, period_), Visibility::when_whole);
  }

  void close_if_due() {
    if (file_ && period_ != period_now()) std::exchange(file_, nullptr)->finish();
  }

  void keep_time(const std::stop_token& stop) {
    while (sleep_unless_stopped(stop, Clock::from_time_t(period_now() + seconds_) - Clock::now())) {
      const std::scoped_lock lock(mutex_);
      try {
        close_if_due();
      } catch (...) {
        failure_ = std::current_exception();
      }
    }
  }

  std::string pattern_;
  std::time_t seconds_;
  OpenFile open_;
  std::mutex mutex_;
  std::unique_ptr<TableSink> file_;
  std::time_t period_ = 0;
  std::exception_ptr failure_;
  std::jthread timer_;
};

}  // namespace

std::unique_ptr<TableSink> open_output(const fs::path& path, Delivery delivery, OpenFile open) {
  if (delivery.rotate_seconds == 0)
    return open(path, delivery.live ? Visibility::as_written : Visibility::when_whole);
  return std::make_unique<RotatingSink>(path, delivery.rotate_seconds, std::move(open));
}

}  // namespace wiremill
