#include "signature/batcher.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace wiremill::signature {
namespace {

/// Says whether the work succeeded.
template <class Work>
bool or_omit(Omissions& omissions, const Subject& subject, const Work& work) {
  return succeeds(work, [&](const Error& error) { omissions.add(subject, error.what()); });
}

}  // namespace

void Omissions::add(const Subject& subject, std::string_view reason) {
  const std::string& path = inputs_[subject.input].name;
  const std::scoped_lock lock(mutex_);
  damage_.try_emplace({subject.input, subject.number},
                      Damage{.path = path,
                             .reason = subject.number == 0 ? fmt::format("not scanned whole: {}", reason)
                                                           : fmt::format("{}: not scanned whole: {}",
                                                                         subject.member, reason)});
}

void Omissions::report(std::vector<Damage>& damage) const {
  for (const auto& [subject, found] : damage_) damage.push_back(found);
}

void Batch::read(u64 at, std::span<u8> into) const {
  split(at, into.size(), [&](std::size_t item, u64 from, std::size_t size) {
    const Subject& subject = *subjects[items[item].input];
    const std::span<u8> share = into.subspan(items[item].at + from - at, size);
    std::ignore = or_omit(omissions_, subject, [&] { subject.content.read(from, share); });
    if (subject.number == 0) bytes_read_.fetch_add(size, std::memory_order_relaxed);
  });
}

Batcher::Batcher(Resources& resources, std::span<scanning::Input> inputs, const FindingOptions& options,
                 const Limits& limits, Omissions& omissions, std::stop_token stop)
    : resources_(resources),
      inputs_(inputs),
      options_(options),
      limits_(limits),
      omissions_(omissions),
      stop_(std::move(stop)) {
  while (lanes_.size() < smaller<std::size_t>(resources.pool.threads(), inputs.size()))
    lanes_.push_back(
        {.arena = scanning::Arena(*resources.memory), .spool = Spool(limits.most_member_bytes_in_memory)});
}

std::shared_ptr<Batch> Batcher::next() {
  // Files that stay open count as a share of the memory. Many go together, so that they are judged in
  // parallel.
  constexpr u64 most_open_files = 64;
  constexpr u64 least_bytes = 1024;
  std::atomic<u64> weight = 0;
  std::vector<std::vector<std::shared_ptr<const Subject>>> found(lanes_.size());
  resources_.pool.for_each(lanes_.size(), [&](std::size_t index, unsigned) {
    while (weight < limits_.batch_memory) {
      if (stop_.stop_requested()) throw Cancelled();
      const std::shared_ptr<Subject> subject = next_subject(lanes_[index]);
      if (!subject) return;
      open_if_archive(lanes_[index], subject);
      const Content& content = subject->content;
      const u64 file_weight = limits_.batch_memory / (subject->number == 0 ? most_open_files : 4);
      weight +=
          least_bytes + subject->member.size() + (content.is_in_memory() ? content.size() : file_weight);
      found[index].push_back(subject);
    }
  });

  auto batch = std::make_shared<Batch>(omissions_, bytes_read_);
  batch->first_open_input = static_cast<u32>(smaller<u64>(next_input_, inputs_.size()));
  for (std::size_t index = 0; index < lanes_.size(); ++index) {
    for (std::shared_ptr<const Subject>& subject : found[index]) {
      if (const u64 size = subject->content.size(); size != 0)
        batch->add({.size = size, .input = static_cast<u32>(batch->subjects.size())});
      batch->subjects.push_back(std::move(subject));
    }
    for (const Lane::Level& level : lanes_[index].levels)
      batch->first_open_input = smaller(batch->first_open_input, level.subject->input);
  }
  return batch->subjects.empty() ? nullptr : batch;
}

std::shared_ptr<Subject> Batcher::next_subject(Lane& lane) {
  while (true) {
    std::shared_ptr<Subject> subject;
    if (!lane.levels.empty()) {
      subject = next_member(lane);
    } else if (const u64 input = next_input_++; input < inputs_.size()) {
      subject = open_input(lane, static_cast<u32>(input));
    } else {
      return nullptr;
    }
    if (subject) return subject;
  }
}

/// What came before a failure is scanned.
template <class Source>
void Batcher::gather(Lane& lane, Subject& subject, Source& source, u64 most_bytes) {
  constexpr std::size_t step = 256 << 10;
  lane.buffer.resize(larger(lane.buffer.size(), step));
  std::ignore = or_omit(omissions_, subject, [&] {
    while (lane.bytes_unpacked <= most_bytes) {
      if (stop_.stop_requested()) throw Cancelled();
      const std::size_t count = source.read(lane.buffer);
      if (count == 0) break;
      lane.spool.write(Bytes(lane.buffer).first(count));
      lane.bytes_unpacked += count;
    }
  });
  subject.content = lane.spool.finish(lane.arena);
}

std::shared_ptr<Subject> Batcher::open_input(Lane& lane, u32 input) {
  constexpr u64 least_bytes_allowed = 256 << 20;
  auto subject = std::make_shared<Subject>(Subject{.input = input});
  scanning::Input& named = inputs_[input];
  const bool is_open = or_omit(omissions_, *subject, [&] {
    const std::shared_ptr<ByteSource> source =
        named.source ? std::move(named.source) : open_path(named.name, stop_);
    if (!named.size || source->random_access() == nullptr) {
      gather(lane, *subject, *source, ~u64{0});
      return;
    }
    subject->content = Content(source);
    if (subject->content.size() <= limits_.most_file_bytes_in_memory)
      subject->content = subject->content.copied_to(lane.arena);
  });
  lane.subjects = 1;
  lane.bytes_unpacked = 0;
  lane.bytes_allowed = larger(least_bytes_allowed, subject->content.size() * options_.max_expansion);
  return is_open ? subject : nullptr;
}

std::shared_ptr<Subject> Batcher::next_member(Lane& lane) {
  // So that empty members are not without number.
  constexpr u64 header_bytes = 512;
  constexpr std::size_t most_name_bytes = 1024;
  const Lane::Level& level = lane.levels.back();
  const Subject& parent = *level.subject;
  std::optional<std::string> name;
  if (stop_.stop_requested()) throw Cancelled();
  if (!or_omit(omissions_, parent, [&] { name = level.archive->next(); })) return nullptr;
  if (!name) {
    lane.levels.pop_back();
    return nullptr;
  }
  if (name->size() > most_name_bytes)
    name->replace(most_name_bytes / 2, name->size() - most_name_bytes, "...");
  auto subject =
      std::make_shared<Subject>(Subject{.input = parent.input,
                                        .number = lane.subjects++,
                                        .member = parent.number == 0 ? *name : parent.member + '!' + *name,
                                        .parent = level.subject});
  lane.bytes_unpacked += header_bytes + subject->member.size();
  gather(lane, *subject, *level.archive, lane.bytes_allowed);
  if (lane.bytes_unpacked > lane.bytes_allowed) {
    omissions_.add(*lane.levels.front().subject,
                   fmt::format("it unpacks to more than the limit of {} bytes", lane.bytes_allowed));
    lane.levels.clear();
  }
  return subject;
}

void Batcher::open_if_archive(Lane& lane, const std::shared_ptr<Subject>& subject) {
  if (options_.raw || lane.bytes_unpacked > lane.bytes_allowed) return;
  std::ignore = or_omit(omissions_, *subject, [&] {
    subject->packing = packing_of(subject->content);
    if (subject->packing == Packing::none) return;
    if (lane.levels.size() >= options_.max_depth)
      throw FormatError(fmt::format("archives are nested deeper than the limit of {}", options_.max_depth));
    const std::string& name = subject->number == 0 ? inputs_[subject->input].name : subject->member;
    lane.levels.push_back(
        {.subject = subject, .archive = open_archive(subject->content, subject->packing, name)});
  });
}

}  // namespace wiremill::signature
