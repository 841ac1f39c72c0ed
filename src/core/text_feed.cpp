#include "core/text_feed.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "wiremill/error.hpp"

namespace wiremill {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t gulp_bytes_per_thread = std::size_t{4} << 20;
constexpr std::size_t max_gulp_bytes = std::size_t{96} << 20;
constexpr std::size_t read_bytes = std::size_t{256} << 10;
/// A signal handler cannot wake a thread, so its flag is looked at this often.
constexpr auto stop_patience = 50ms;
/// Too short for anyone to notice, and long enough for a quick writer to send megabytes.
constexpr auto gathering_time = 5ms;

}  // namespace

TextFeed::TextFeed(Context context, OpenedFile file, const std::atomic<bool>* stopped)
    : context_(std::move(context)),
      file_(std::move(file)),
      stopped_(file_.is_pipe ? stopped : nullptr),
      gulp_bytes_(smaller(context_.threads() * gulp_bytes_per_thread, max_gulp_bytes)) {
  // The files in /proc only claim to be empty.
  if (const RandomAccess* whole = file_.source->random_access(); whole == nullptr || whole->size() == 0)
    thread_ = std::jthread([this] { read_ahead(); });
}

TextFeed::~TextFeed() { file_.stop->request(); }

bool TextFeed::advance(std::size_t used) {
  if (is_all_ || was_stopped_) return false;
  try {
    if (thread_.joinable()) {
      take_arrived(used);
    } else {
      read_on_all_threads(used);
    }
  } catch (const Error&) {
    file_.rethrow_named();
  }
  return true;
}

std::span<u8> TextFeed::make_room(std::size_t used, std::size_t added) {
  const std::string_view kept = text().substr(used);
  Block block = context_.resources().memory->allocate(kept.size() + added);
  u8* const room = std::ranges::copy(kept, reinterpret_cast<u8*>(block.get())).out;
  size_ = kept.size() + added;
  block_ = std::move(block);
  return {room, added};
}

void TextFeed::read_on_all_threads(std::size_t used) {
  const RandomAccess& whole = *file_.source->random_access();
  const u64 start = stored_position_;
  const std::span<u8> room = make_room(used, smaller<u64>(gulp_bytes_, whole.size() - start));
  context_.resources().pool.for_each(
      divide_up(room.size(), huge_page_bytes), [&](std::size_t index, unsigned) {
        const std::size_t at = index * huge_page_bytes;
        const std::span<u8> part = room.subspan(at, smaller(huge_page_bytes, room.size() - at));
        if (whole.read_at(start + at, part) != part.size())
          throw FormatError("the file shrank while it was being read");
      });
  stored_position_ += room.size();
  is_all_ = stored_position_ == whole.size();
}

void TextFeed::take_arrived(std::size_t used) {
  const std::stop_token cancel = file_.stop->token();
  const auto is_full = [&] { return has_ended_ || arrived_.size() >= gulp_bytes_; };
  const auto is_due = [&] { return is_full() || (file_.is_pipe && !arrived_.empty()); };
  std::unique_lock lock(mutex_);
  for (bool due = false; !due && !was_stopped_;) {
    was_stopped_ = stopped_ != nullptr && *stopped_;
    due = changed_.wait_for(lock, cancel, stop_patience, is_due);
    if (cancel.stop_requested()) throw Cancelled();
  }
  changed_.wait_for(lock, cancel, was_stopped_ ? stop_patience : gathering_time, is_full);
  if (failure_) std::rethrow_exception(failure_);
  std::ranges::copy(arrived_, reinterpret_cast<char*>(make_room(used, arrived_.size()).data()));
  arrived_.clear();
  is_all_ = has_ended_;
  changed_.notify_all();
}

void TextFeed::read_ahead() {
  const std::stop_token cancel = file_.stop->token();
  std::unique_lock lock(mutex_, std::defer_lock);
  try {
    std::vector<u8> bytes(read_bytes);
    while (const std::size_t count = file_.source->read(bytes)) {
      stored_position_ = file_.source->stored_position();
      std::unique_lock adding(mutex_);
      const bool was_empty = arrived_.empty();
      arrived_.append(reinterpret_cast<const char*>(bytes.data()), count);
      if (was_empty || arrived_.size() >= gulp_bytes_) changed_.notify_all();
      changed_.wait(adding, cancel, [&] { return arrived_.size() < gulp_bytes_; });
      if (cancel.stop_requested()) throw Cancelled();
    }
    lock.lock();
  } catch (...) {
    lock.lock();
    failure_ = std::current_exception();
  }
  has_ended_ = true;
  changed_.notify_all();
}

}  // namespace wiremill
