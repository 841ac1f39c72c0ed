#include "capture/reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "packet/link.hpp"

namespace wiremill::capture {
namespace {

constexpr std::size_t min_batch_bytes = 64;
constexpr std::size_t max_batch_bytes = std::size_t{64} << 20;

}  // namespace

Reader::Reader(ThreadPool& pool, const std::vector<CaptureInput>& inputs, std::size_t batch_bytes,
               std::stop_token stop, std::unique_ptr<ByteSource> first)
    : pool_(pool), batch_bytes_(batch_bytes), stop_(std::move(stop)), parallel_(pool, batch_bytes) {
  if (batch_bytes < min_batch_bytes || batch_bytes > max_batch_bytes) {
    throw UsageError(fmt::format("the batch size must be {} to {} bytes", min_batch_bytes, max_batch_bytes));
  }
  sources_ = list_sources(inputs, report_);
  if (first) {
    const auto& path = std::get<std::filesystem::path>(inputs.front());
    std::ranges::find_if(sources_, [&](const Source& source) {
      const auto* own = std::get_if<std::filesystem::path>(&source.input);
      return own != nullptr && *own == path;
    })->opened = std::move(first);
  }
  prepare_sources();
}

Reader::Reader(ThreadPool& pool, std::unique_ptr<ByteSource> opened, const std::string& name,
               std::stop_token stop)
    : pool_(pool),
      batch_bytes_(usual_batch_bytes),
      stop_(std::move(stop)),
      parallel_(pool, usual_batch_bytes) {
  sources_.push_back({.input = name, .name = name, .opened = std::move(opened)});
  prepare_sources();
}

void Reader::prepare_sources() {
  probe_sources(sources_, pool_, batch_bytes_, stop_, report_);
  for (std::size_t index = 0; index < sources_.size(); ++index) {
    const Source& source = sources_[index];
    turns_.emplace(source.due, index);
    if (!source.size) total_bytes_.reset();
    if (total_bytes_) *total_bytes_ += source.size.value_or(0);
    expected_plain_records_ += source.expected_records.value_or(0);
    all_plain_ = all_plain_ && source.expected_records;
    if (source.cursor) bytes_read_ += source.cursor->stored_position();
  }
}

Progress Reader::progress() const {
  return {.bytes_read = bytes_read_, .bytes_total = total_bytes_, .packets_read = records_};
}

bool Reader::read(u64 records, const PartConsumer& consume) {
  return read_until({.records = records_ + records}, consume);
}

bool Reader::read_bytes(u64 bytes, const PartConsumer& consume) {
  return read_until({.bytes = delivered_bytes_ + bytes}, consume);
}

bool Reader::read_until(Goal goal, const PartConsumer& consume) {
  while (!turns_.empty() && !has_reached(goal)) {
    if (stop_.stop_requested()) throw Cancelled();
    auto turn = turns_.extract(turns_.begin());
    const std::size_t index = turn.value().second;
    Source& source = sources_[index];
    const u64 stored_before = source.cursor ? source.cursor->stored_position() : 0;
    if (!source.cursor && !open(source)) continue;

    Nanoseconds limit = end_of_time;
    if (!turns_.empty()) limit = turns_.begin()->first - (turns_.begin()->second < index ? 1 : 0);
    take_turn(source, limit, goal, consume);
    if (const u64 stored = source.cursor->stored_position(); stored != stored_before) {
      bytes_read_ += stored - stored_before;
    }
    if (source.cursor->frames().empty()) {
      close(source);
    } else {
      turn.value().first = source.cursor->due();
      turns_.insert(std::move(turn));
    }
  }
  deliver_merged(consume);
  return !turns_.empty();
}

bool Reader::open(Source& source) {
  try {
    source.open(batch_bytes_, stop_);
    return true;
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    report_.damage.push_back({.path = source.name, .reason = error.what()});
    return false;
  }
}

/// Takes at least one frame from the source, and goes on while it is due no later than `limit`.
void Reader::take_turn(Source& source, Nanoseconds limit, Goal goal, const PartConsumer& consume) {
  FileCursor& cursor = *source.cursor;
  const auto waiting = cursor.frames();
  if (waiting.empty()) return;
  if (cursor.latest() <= limit) {
    deliver_merged(consume);
    deliver(cursor.bytes(), waiting, consume);
    cursor.consume(waiting.size());
    if (const RandomAccess* file = cursor.random_access(); file != nullptr && !has_reached(goal)) {
      const ParallelWalk::Result result = parallel_.run(*file,
                                                        {.start = cursor.position(),
                                                         .first_record = records_,
                                                         .wanted_records = goal.records - records_,
                                                         .wanted_bytes = goal.bytes - delivered_bytes_,
                                                         .time_limit = limit},
                                                        consume);
      records_ += result.records;
      delivered_bytes_ += result.end.offset - cursor.position().offset;
      cursor.jump(result.end);
    }
  } else {
    do {
      copy_to_merged(cursor);
    } while (cursor.frames().size() >= FileCursor::frames_for_due && cursor.due() <= limit);
    if (merged_bytes_.size() + merged_frames_.size() >= batch_bytes_) deliver_merged(consume);
  }
  cursor.fill();
}

void Reader::copy_to_merged(FileCursor& cursor) {
  Frame frame = cursor.frames().front();
  const u8* bytes = cursor.bytes() + frame.offset;
  frame.offset = static_cast<u32>(merged_bytes_.size());
  merged_bytes_.insert(merged_bytes_.end(), bytes, bytes + frame.captured_bytes);
  merged_frames_.push_back(frame);
  cursor.consume(1);
}

void Reader::deliver(const u8* bytes, std::span<const Frame> frames, const PartConsumer& consume) {
  consume({.first_record = records_, .bytes = bytes, .frames = frames}, pool_.caller_slot());
  records_ += frames.size();
  delivered_bytes_ +=
      frames.back().offset + frames.back().captured_bytes - frames.front().offset + frames.size();
}

void Reader::deliver_merged(const PartConsumer& consume) {
  if (merged_frames_.empty()) return;
  deliver(merged_bytes_.data(), merged_frames_, consume);
  merged_bytes_.clear();
  merged_frames_.clear();
}

void Reader::close(Source& source) {
  if (std::optional<Damage> damage = source.cursor->damage()) {
    damage->path = source.name;
    report_.damage.push_back(std::move(*damage));
  }
  try {
    source.require_supported_link();
    for (const packet::Link link : source.cursor->position().format->links()) {
      if (packet::is_supported(link)) continue;
      report_.notes.push_back(fmt::format("{}: link type {} is not supported, so its packets are skipped",
                                          source.name, static_cast<int>(link)));
    }
  } catch (const FormatError& error) {
    if (!source.found_in_folder) rethrow_named(source);
    report_.damage.push_back({.path = source.name, .reason = error.what()});
  }
  source.cursor.reset();
}

}  // namespace wiremill::capture
