#include "flow/window.hpp"

#include <algorithm>

#include "wiremill/error.hpp"

namespace wiremill::flow {

Window::Window(capture::Stream& reader, Intake& intake, Backend& backend, u32 round_records,
               std::stop_source stop)
    : reader_(reader),
      intake_(intake),
      backend_(backend),
      round_records_(round_records),
      stop_(std::move(stop)),
      is_live_(reader.watermark()) {
  thread_ = std::jthread([this] {
    try {
      read_ahead();
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      failure_ = std::current_exception();
    }
    changed_.notify_all();
  });
}

Window::~Window() { stop_.request_stop(); }

void Window::read_ahead() {
  const capture::PartConsumer consume = [this](const capture::Part& part, unsigned worker) {
    accept(intake_.prepare(part, worker), worker);
  };
  const u64 ahead = backend_.read_ahead_rounds();
  std::unique_lock lock(mutex_);
  while (!ended_) {
    if (!changed_.wait(lock, stop_.get_token(), [&] { return complete_rounds_ < wanted_rounds_ + ahead; }))
      return;
    const u64 goal = smaller(wanted_rounds_, complete_rounds_) + ahead;
    lock.unlock();
    const bool more =
        is_live_ ? read_live(consume) : reader_.read(goal * round_records_ - reader_.records_read(), consume);
    backend_.flush();
    lock.lock();
    const u64 records = reader_.records_read() + unused_places_;
    complete_rounds_ = more ? records / round_records_ : divide_up(records, round_records_);
    ended_ = !more;
    changed_.notify_all();
  }
}

/// One round, however few records it gets.
bool Window::read_live(const capture::PartConsumer& consume) {
  Epoch& epoch = epoch_for_writing((reader_.records_read() + unused_places_) / round_records_);
  const bool more = reader_.read(round_records_, consume);
  epoch.watermark = reader_.watermark();
  unused_places_ += round_records_ - epoch.records;
  return more;
}

Epoch& Window::epoch_for_writing(u64 round) {
  const std::scoped_lock lock(mutex_);
  while (first_round_ + epochs_.size() <= round) {
    if (spare_stores_.empty()) spare_stores_.push_back(&backend_.make_store());
    epochs_.push_back({.store = spare_stores_.back(),
                       .first_record = (first_round_ + epochs_.size()) * round_records_ - unused_places_});
    spare_stores_.pop_back();
  }
  return epochs_[round - first_round_];
}

void Window::accept(const capture::Part& part, unsigned worker) {
  constexpr std::size_t final_count = 3;
  std::vector<TimeRange> times;
  for (std::size_t done = 0; done < part.frames.size();) {
    const u64 record = part.first_record + done;
    const auto position = static_cast<u32>((record + unused_places_) % round_records_);
    const auto frames =
        part.frames.subspan(done, smaller<u64>(part.frames.size() - done, round_records_ - position));
    Epoch& epoch = epoch_for_writing((record + unused_places_) / round_records_);
    backend_.decode(*epoch.store, position, part.bytes, frames, worker);
    times.clear();
    cover_times(frames, times);
    done += frames.size();

    const std::scoped_lock lock(mutex_);
    epoch.records += frames.size();
    epoch.times.insert(epoch.times.end(), times.begin(), times.end());
    auto& finals = epoch.final_times;
    const std::size_t full = finals.size() + final_count;
    for (std::size_t at = frames.size(); at-- > 0 && finals.size() < full;) {
      if (frames[at].time != no_time) finals.emplace_back(record + at, frames[at].time);
    }
    std::ranges::sort(finals, std::greater{});
    finals.resize(smaller(finals.size(), final_count));
    if (!is_live_) announce_full_rounds();
  }
}

void Window::announce_full_rounds() {
  for (; complete_rounds_ - first_round_ < epochs_.size(); ++complete_rounds_) {
    const Epoch& epoch = epochs_[complete_rounds_ - first_round_];
    if (epoch.records < round_records_ || !backend_.has_started_on_all(*epoch.store)) return;
    changed_.notify_all();
  }
}

Epoch* Window::wait_for(u64 round) {
  std::unique_lock lock(mutex_);
  if (round >= wanted_rounds_) {
    wanted_rounds_ = round + 1;
    changed_.notify_all();
  }
  changed_.wait(lock, stop_.get_token(), [&] { return round < complete_rounds_ || ended_ || failure_; });
  if (stop_.stop_requested()) throw Cancelled();
  if (failure_) std::rethrow_exception(failure_);
  return round < complete_rounds_ ? &epochs_[round - first_round_] : nullptr;
}

void Window::pop() {
  const std::scoped_lock lock(mutex_);
  spare_stores_.push_back(epochs_.front().store);
  epochs_.pop_front();
  ++first_round_;
}

}  // namespace wiremill::flow
