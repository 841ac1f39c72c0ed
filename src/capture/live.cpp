#include "capture/live.hpp"

#include <fmt/format.h>
#include <pcap/pcap.h>
#include <poll.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <climits>
#include <utility>
#include <vector>

#include "capture/filter.hpp"
#include "core/clock.hpp"
#include "packet/link.hpp"
#include "wiremill/error.hpp"

namespace wiremill::capture {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Handle = std::unique_ptr<pcap, void (*)(pcap*)>;

/// One call of read() takes about this long.
constexpr auto tick = 100ms;
/// The kernel hands over a block of packets within twice this time.
constexpr auto block_timeout = 20ms;
/// So when none is waiting, every packet that is older than this has been delivered.
constexpr std::chrono::nanoseconds delivery_delay = 150ms;

[[noreturn]] void refuse(const std::string& interface, pcap* handle, int status) {
  if (status == PCAP_ERROR_NO_SUCH_DEVICE) throw IoError(interface + ": cannot capture", ENODEV);
  if (status == PCAP_ERROR_IFACE_NOT_UP) throw IoError(interface + ": cannot capture", ENETDOWN);
  if (status == PCAP_ERROR_PERM_DENIED || status == PCAP_ERROR_PROMISC_PERM_DENIED)
    throw IoError(interface + ": capturing needs root or CAP_NET_RAW", EPERM);
  throw Error(fmt::format("{}: cannot capture: {}", interface, pcap_geterr(handle)));
}

Handle activate(const LiveInput& input, const LiveOptions& options) {
  constexpr std::size_t min_buffer_bytes = 1 << 20;
  if (input.interface.empty()) throw UsageError("the interface has no name");
  if (!(input.duration >= 0)) throw UsageError("the duration must be 0 (none) or more seconds");
  if (input.buffer_bytes < min_buffer_bytes || input.buffer_bytes > INT_MAX)
    throw UsageError("the buffer must be from 1 MiB to under 2 GiB");
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  Handle handle(pcap_create(input.interface.c_str(), error.data()), pcap_close);
  if (!handle) throw Error(fmt::format("{}: cannot capture: {}", input.interface, error.data()));
  pcap_set_snaplen(handle.get(), static_cast<int>(options.snap_length));
  pcap_set_promisc(handle.get(), input.interface == "any" ? 0 : 1);
  pcap_set_timeout(handle.get(), block_timeout / 1ms);
  pcap_set_buffer_size(handle.get(), static_cast<int>(input.buffer_bytes));
  pcap_set_tstamp_precision(handle.get(), PCAP_TSTAMP_PRECISION_NANO);
  if (const int status = pcap_activate(handle.get()); status < 0)
    refuse(input.interface, handle.get(), status);
  if ((!options.filter.empty() &&
       pcap_setfilter(handle.get(), compile_filter(handle.get(), options.filter).get()) != 0) ||
      pcap_setnonblock(handle.get(), 1, pcap_geterr(handle.get())) != 0) {
    refuse(input.interface, handle.get(), PCAP_ERROR);
  }
  return handle;
}

class LiveStream final : public Stream {
 public:
  LiveStream(const LiveInput& input, const LiveOptions& options, std::stop_token cancel)
      : input_(input),
        worker_(options.worker),
        cancel_(std::move(cancel)),
        handle_(activate(input, options)),
        link_(static_cast<packet::Link>(pcap_datalink(handle_.get()))),
        tick_(pcap_get_tstamp_precision(handle_.get()) == PCAP_TSTAMP_PRECISION_NANO ? 1 : 1000) {
    if (!packet::is_supported(link_))
      throw FormatError(
          fmt::format("{}: link type {} is not supported", input.interface, static_cast<int>(link_)));
  }

  bool read(u64 records, const PartConsumer& consume) override {
    const Clock::time_point deadline = Clock::now() + tick;
    const u64 goal = records_ + records;
    bool ended = false;
    while (!ended && records_ < goal && Clock::now() < deadline) {
      if (cancel_.stop_requested()) throw Cancelled();
      ended = !read_some(goal - records_, consume);
    }
    count_drops();
    if (ended && dropped_ != 0) {
      report_.damage.push_back(
          {.path = input_.interface,
           .reason = fmt::format("{} packets were dropped before they could be read", dropped_.load())});
    }
    return !ended;
  }

  [[nodiscard]] u64 records_read() const override { return records_; }
  [[nodiscard]] const CaptureReport& report() const override { return report_; }
  [[nodiscard]] std::optional<Nanoseconds> watermark() const override {
    return smaller(watermark_, end_time_);
  }

  [[nodiscard]] Progress progress() const override {
    return {.bytes_read = bytes_read_, .packets_read = records_, .packets_dropped = dropped_};
  }

  void stop() override {
    Nanoseconds unset = end_of_time;
    stop_time_.compare_exchange_strong(unset, wall_time());
  }

 private:
  /// Returns whether the stream goes on.
  bool read_some(u64 most, const PartConsumer& consume) {
    constexpr u64 part_frames = 1024;
    const Clock::time_point now = Clock::now();
    const Nanoseconds wall_now = wall_time();
    const std::chrono::duration<double> overdue =
        now - started_ - std::chrono::duration<double>(input_.duration);
    if (!stopping_since_) {
      end_time_ = stop_time_;
      if (input_.duration != 0 && overdue >= 0s)
        end_time_ = smaller<Nanoseconds>(end_time_, wall_now - static_cast<Nanoseconds>(overdue / 1ns));
      if (end_time_ != end_of_time) stopping_since_ = now;
    }

    const int count = pcap_dispatch(handle_.get(), static_cast<int>(smaller(most, part_frames)), keep,
                                    reinterpret_cast<u8*>(this));
    deliver(consume);
    if (count < 0) {
      report_.damage.push_back({.path = input_.interface, .reason = pcap_geterr(handle_.get())});
      return false;
    }
    if (count > 0) return watermark_ <= end_time_;
    // The clock may step back, so the later of the two counts only if they are close.
    const Nanoseconds delivered = wall_now - delivery_delay / 1ns;
    if (watermark_ < delivered || watermark_ > wall_now) watermark_ = delivered;
    if (stopping_since_ && now - *stopping_since_ > delivery_delay) return false;
    pollfd waiting{.fd = pcap_get_selectable_fd(handle_.get()), .events = POLLIN, .revents = 0};
    poll(&waiting, 1, block_timeout / 1ms);
    return true;
  }

  static void keep(u8* user, const pcap_pkthdr* header, const u8* bytes) {
    LiveStream& self = *reinterpret_cast<LiveStream*>(user);
    self.watermark_ = header->ts.tv_sec * one_second + header->ts.tv_usec * self.tick_;
    if (self.watermark_ > self.end_time_) return;
    self.frames_.push_back({.time = self.watermark_,
                            .offset = static_cast<u32>(self.bytes_.size()),
                            .captured_bytes = header->caplen,
                            .wire_bytes = larger(header->len, header->caplen),
                            .link = self.link_,
                            .interface = 0});
    self.bytes_.insert(self.bytes_.end(), bytes, bytes + header->caplen);
  }

  void deliver(const PartConsumer& consume) {
    if (frames_.empty()) return;
    consume({.first_record = records_, .bytes = bytes_.data(), .frames = frames_}, worker_);
    records_ += frames_.size();
    bytes_read_ += bytes_.size();
    frames_.clear();
    bytes_.clear();
  }

  void count_drops() {
    pcap_stat counts{};
    if (pcap_stats(handle_.get(), &counts) != 0) return;
    const u32 total = counts.ps_drop + counts.ps_ifdrop;  // It wraps.
    dropped_ += total - std::exchange(last_total_, total);
  }

  LiveInput input_;
  unsigned worker_;
  std::stop_token cancel_;
  Handle handle_;
  packet::Link link_;
  Nanoseconds tick_;
  Clock::time_point started_ = Clock::now();
  CaptureReport report_;
  std::vector<u8> bytes_;
  std::vector<packet::Frame> frames_;
  Nanoseconds watermark_ = wall_time() - delivery_delay / 1ns;
  Nanoseconds end_time_ = end_of_time;
  std::optional<Clock::time_point> stopping_since_;
  u32 last_total_ = 0;
  std::atomic<Nanoseconds> stop_time_ = end_of_time;
  std::atomic<u64> records_ = 0;
  std::atomic<u64> bytes_read_ = 0;
  std::atomic<u64> dropped_ = 0;
};

}  // namespace

std::unique_ptr<Stream> open_live(const LiveInput& input, const LiveOptions& options,
                                  std::stop_token cancel) {
  return std::make_unique<LiveStream>(input, options, std::move(cancel));
}

}  // namespace wiremill::capture
