#include "scan/feeder.hpp"

#include <algorithm>
#include <utility>

#include "wiremill/error.hpp"

namespace wiremill::scanning {

/// Files whose sizes are known. The searching threads read them.
class Feeder::FileRound final : public Round {
 public:
  explicit FileRound(Feeder& feeder) : feeder_(feeder) {}

  void add_file(u32 input) {
    // Few files fit in a round at this size, so they can all stay open. Smaller ones are opened as they are
    // read.
    constexpr u64 min_bytes_kept_open = 4 << 20;
    const u64 bytes = feeder_.inputs_[input].size.value_or(0);
    std::unique_ptr<ByteSource> source;
    try {
      if (bytes >= min_bytes_kept_open || feeder_.inputs_[input].source) source = feeder_.take_source(input);
    } catch (const IoError& error) {
      feeder_.damage(input, std::nullopt, error.what());
      return;
    }
    if (bytes == 0) return;
    add({.size = bytes, .input = input});
    sources_.push_back(std::move(source));
    real_sizes_.push_back(bytes);
  }

  void read(u64 at, std::span<u8> into) const override {
    split(at, into.size(), [&](std::size_t item, u64 from, std::size_t size) {
      const std::span<u8> share = into.subspan(items[item].at + from - at, size);
      std::size_t count = 0;
      std::optional<std::string> failure;
      try {
        const auto opened = sources_[item] ? nullptr : open_path(feeder_.inputs_[items[item].input].name, {});
        const RandomAccess* const file = (opened ? opened : sources_[item])->random_access();
        if (file != nullptr) count = file->read_at(from, share);
      } catch (const IoError& error) {
        failure = error.what();
      }
      if (count == share.size()) return;
      std::ranges::fill(share.subspan(count), 0);
      cut_short(item, from + count, failure.value_or("the file ends here, before its stated size"));
    });
    feeder_.bytes_read_.fetch_add(into.size(), std::memory_order_relaxed);
  }

  [[nodiscard]] u64 real_size(std::size_t item) const override { return std::atomic_ref(real_sizes_[item]); }

 private:
  void cut_short(std::size_t item, u64 size, const std::string& reason) const {
    const std::atomic_ref real(real_sizes_[item]);
    for (u64 known = real; size < known;) {
      if (real.compare_exchange_weak(known, size))
        feeder_.bytes_scanned_ -= std::exchange(known, size) - size;
    }
    feeder_.damage(items[item].input, size, reason);
  }

  Feeder& feeder_;
  std::vector<std::unique_ptr<ByteSource>> sources_;
  mutable std::vector<u64> real_sizes_;
};

namespace {

struct PipeRound final : Round {
  Block block;
};

}  // namespace

Feeder::Feeder(const Job& job, std::span<Input> inputs, std::size_t reassembly_bytes)
    : job_(job), inputs_(inputs), reassembly_bytes_(reassembly_bytes), total_bytes_(total_size(inputs)) {
  traffic_memory_.arenas.resize(job.resources.pool.worker_slots(), Arena(*job.resources.memory));
}

std::shared_ptr<const Round> Feeder::next() {
  while (next_input_ < inputs_.size()) {
    Input& input = inputs_[next_input_];
    try {
      if (input.awaits_probe) probe(input);
    } catch (const IoError& error) {
      damage(next_input_++, std::nullopt, error.what());
      continue;
    }
    std::shared_ptr<const Round> round;
    if (input.is_capture) {
      round = next_of_capture();
    } else {
      round = input.size ? next_of_files() : next_of_pipe();
    }
    if (round) return round;
  }
  return nullptr;
}

std::unique_ptr<ByteSource> Feeder::take_source(u32 input) {
  return inputs_[input].source ? std::move(inputs_[input].source) : open_path(inputs_[input].name, job_.stop);
}

std::shared_ptr<const Round> Feeder::next_of_files() {
  const auto round = std::make_shared<FileRound>(*this);
  while (next_input_ < inputs_.size() && !inputs_[next_input_].is_capture && inputs_[next_input_].size &&
         round->size < job_.limits.window_bytes)
    round->add_file(next_input_++);
  bytes_scanned_ += round->size;
  return round;
}

std::shared_ptr<const Round> Feeder::next_of_pipe() {
  if (!pipe_) pipe_.emplace();
  Pipe& pipe = *pipe_;
  const std::size_t overlap = job_.automaton.longest() - 1;
  const std::size_t capacity = job_.limits.pipe_round_bytes + overlap;
  const auto round = std::make_shared<PipeRound>();
  round->block = job_.resources.memory->allocate(capacity);
  const std::span bytes(reinterpret_cast<u8*>(round->block.get()), capacity);
  std::size_t filled = std::ranges::copy(pipe.carried, bytes.begin()).out - bytes.begin();
  try {
    if (!pipe.source) pipe.source = take_source(next_input_);
    for (std::size_t count = 1; count != 0 && filled < capacity; filled += count) {
      count = pipe.source->read(bytes.subspan(filled));
      bytes_read_ += count;
    }
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    damage(next_input_, pipe.offset + filled, error.what());
  }
  round->bytes = bytes.data();
  if (filled != 0) round->add({.size = filled, .offset = pipe.offset, .input = next_input_});
  if (filled == capacity) {
    round->owned -= overlap;
    pipe.carried.assign(bytes.data() + round->owned, bytes.data() + filled);
    pipe.offset += round->owned;
  } else {
    pipe_.reset();
    ++next_input_;
  }
  bytes_scanned_ += round->owned;
  return round;
}

std::shared_ptr<const Round> Feeder::next_of_capture() {
  const std::string& name = inputs_[next_input_].name;
  try {
    if (!capture_)
      capture_ =
          std::make_unique<capture::Reader>(job_.resources.pool, take_source(next_input_), name, job_.stop);
    if (!traffic_) traffic_.emplace(job_, traffic_memory_, *capture_, next_input_, reassembly_bytes_);
    std::shared_ptr<const Round> round = traffic_->next();
    const Progress progress = capture_->progress();
    bytes_read_ += progress.bytes_read - std::exchange(capture_bytes_counted_, progress.bytes_read);
    packets_read_ += progress.packets_read - std::exchange(capture_packets_counted_, progress.packets_read);
    if (round) {
      u64 fresh = round->size;
      for (const Item& item : round->items) fresh -= item.seen;
      bytes_scanned_ += fresh;
      return round;
    }
    for (const Damage& found : capture_->report().damage) damage(next_input_, found.offset, found.reason);
    notes_.insert(notes_.end(), capture_->report().notes.begin(), capture_->report().notes.end());
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    std::string_view reason = error.what();
    if (reason.starts_with(name + ": ")) reason.remove_prefix(name.size() + 2);
    damage(next_input_, std::nullopt, std::string(reason));
  }
  if (traffic_) tally_.add(traffic_->tally());
  traffic_.reset();
  capture_.reset();
  capture_bytes_counted_ = capture_packets_counted_ = 0;
  ++next_input_;
  return nullptr;
}

void Feeder::damage(u32 input, std::optional<u64> offset, std::string reason) {
  const std::scoped_lock lock(damage_mutex_);
  const auto [known, is_new] = damage_.try_emplace(input);
  if (is_new || offset < known->second.offset)
    known->second = {.path = inputs_[input].name, .offset = offset, .reason = std::move(reason)};
}

Progress Feeder::progress() const {
  // Pieces overlap a little.
  return {.bytes_read = smaller<u64>(bytes_read_, total_bytes_.value_or(~u64{0})),
          .bytes_total = total_bytes_,
          .packets_read = packets_read_};
}

void Feeder::report(ScanStats& stats) const {
  stats.bytes_scanned = bytes_scanned_;
  for (const auto& [input, found] : damage_) stats.input.damage.push_back(found);
  stats.input.notes.insert(stats.input.notes.end(), notes_.begin(), notes_.end());
  if (const auto broken = std::ranges::find_if(inputs_, &Input::is_broken_archive); broken != inputs_.end()) {
    stats.input.notes.push_back(
        "scanned as stored, since it looks compressed but its start cannot be unpacked: " +
        first_of(broken->name, std::ranges::count_if(inputs_, &Input::is_broken_archive)));
  }
  if (!stats.traffic) return;
  *stats.traffic = {.packets_read = packets_read_,
                    .bytes_not_scanned = {},
                    .bytes_resent = tally_.resent,
                    .streams_forgotten = tally_.streams_forgotten};
  for (std::size_t loss = 0; loss < loss_names.size(); ++loss) {
    if (tally_.lost[loss] != 0)
      stats.traffic->bytes_not_scanned[std::string(loss_names[loss])] = tally_.lost[loss];
  }
  if (tally_.streams_forgotten != 0) {
    stats.input.notes.push_back(
        std::to_string(tally_.streams_forgotten) +
        " times an active stream or its gaps were forgotten for lack of reassembly memory, so matches "
        "may be missing");
  }
}

}  // namespace wiremill::scanning
