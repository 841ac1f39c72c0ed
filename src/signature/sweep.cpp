#include "signature/sweep.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/device_choice.hpp"
#include "core/text.hpp"
#include "core/text_column.hpp"

namespace wiremill::signature {
namespace {

Schema finding_schema() {
  Schema schema{{.name = "path", .type = Type::text}, {.name = "rule", .type = Type::text}};
  for (const char* const name : {"member", "namespace", "tags", "meta"})
    schema.push_back({.name = name, .type = Type::text, .nullable = true});
  return schema;
}

}  // namespace

Sweep::Sweep(Context context, Signatures signatures, const std::vector<CaptureInput>& inputs,
             const FindingOptions& options, const Limits& limits, const std::stop_token& cancel)
    : context_(std::move(context)),
      signatures_(std::move(signatures)),
      on_cancel_(cancel, [this] { stop_.request_stop(); }),
      schema_(std::make_shared<Schema>(finding_schema())),
      inputs_(scanning::list_inputs(context_.resources().pool, inputs, false, stopped_, stats_.input)),
      total_bytes_(scanning::total_size(inputs_)),
      omissions_(inputs_),
      file_memory_(options.file_memory),
      batcher_(context_.resources(), inputs_, options, limits, omissions_, stopped_),
      hits_(signatures_.compiled().filter, context_.resources(), limits.listed_hits) {
  stats_.threads = context_.threads();
  stats_.signatures = signatures_.size();
  stats_.signatures_skipped = signatures_.skipped();
  if (const auto& automaton = signatures_.compiled().filter.automaton) {
    const scanning::Job job{.resources = context_.resources(),
                            .automaton = *automaton,
                            .limits = limits.search,
                            .stop = stopped_};
    pipeline_.emplace(job, [this] { return next_batch(); }, total_bytes_.value_or(0));
    stats_.device = pipeline_->device();
    stats_.device_note = pipeline_->device_note();
  } else if (context_.options().device == Device::gpu) {
    require_gpu();
    stats_.device_note = "no signature has bytes to look for, so the GPU is not used";
  }
}

Progress Sweep::progress() const {
  return {.bytes_read = smaller(batcher_.bytes_read(), total_bytes_.value_or(~u64{0})),
          .bytes_total = total_bytes_};
}

std::shared_ptr<const Batch> Sweep::next_batch() {
  std::shared_ptr<const Batch> batch = batcher_.next();
  if (batch) batches_.push_back(batch);
  return batch;
}

std::optional<Table> Sweep::next() {
  if (failure_) std::rethrow_exception(failure_);
  try {
    while (!has_rows() && !has_ended_) advance();
    return has_rows() ? std::optional(take_rows()) : std::nullopt;
  } catch (...) {
    // Going on would leave out the findings of the step that failed.
    failure_ = std::current_exception();
    throw;
  }
}

void Sweep::advance() {
  if (!pipeline_) {
    has_ended_ = !next_batch();
  } else if (const std::optional<scanning::Found> found = pipeline_->next()) {
    while (batches_.front().get() != found->round) judge_oldest();
    stats_.filter_hits += found->hits.size();
    hits_.add(*batches_.front(), *found);
    return;
  } else {
    has_ended_ = true;
  }
  while (!batches_.empty()) judge_oldest();
  if (!has_ended_) return;
  first_open_input_ = static_cast<u32>(inputs_.size());
  omissions_.report(stats_.input.damage);
}

void Sweep::judge_oldest() {
  const std::shared_ptr<const Batch> batch = std::move(batches_.front());
  batches_.pop_front();
  // Large files, which are not in memory, go first, so that none is left to run alone at the end.
  std::vector<u32> order(batch->subjects.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::partition(order, [&](u32 index) { return !batch->subjects[index]->content.is_in_memory(); });
  std::mutex mutex;
  context_.resources().pool.for_each(order.size(), [&](std::size_t turn, unsigned) {
    if (stopped_.stop_requested()) throw Cancelled();
    const Subject& subject = *batch->subjects[order[turn]];
    const std::vector<AtomHits> own = hits_.of(order[turn]);
    Trial trial{.subject = subject,
                .view = {subject.content, *context_.resources().memory, file_memory_, stopped_},
                .hits = own};
    signatures_.compiled().judge(trial);
    if (!trial.doubt.empty()) omissions_.add(subject, trial.doubt);
    if (trial.findings.empty() && trial.bytes_verified == 0) return;
    const std::scoped_lock lock(mutex);
    stats_.bytes_verified += trial.bytes_verified;
    if (!trial.findings.empty())
      verdicts_[{subject.input, subject.number}] = {.member = subject.member,
                                                    .findings = std::move(trial.findings)};
  });
  hits_.clear();
  stats_.bytes_scanned += batch->size;
  stats_.members +=
      std::ranges::count_if(batch->subjects, [](const auto& subject) { return subject->number != 0; });
  first_open_input_ = batch->first_open_input;
}

bool Sweep::has_rows() const {
  return !verdicts_.empty() && verdicts_.begin()->first.first < first_open_input_;
}

Table Sweep::take_rows() {
  constexpr std::size_t enough_bytes = 16 << 20;
  std::vector<std::array<std::string, 6>> rows;
  std::size_t longest = 0;
  for (std::size_t bytes = 0; has_rows() && bytes < enough_bytes; verdicts_.erase(verdicts_.begin())) {
    const auto& [subject, verdict] = *verdicts_.begin();
    for (const RuleLabel& rule : verdict.findings) {
      rows.push_back({as_utf8(inputs_[subject.first].name), as_utf8(rule.name), as_utf8(verdict.member),
                      std::string(rule.name_space), std::string(rule.tags), std::string(rule.meta)});
      for (const std::string& cell : rows.back()) {
        bytes += cell.size();
        longest = larger(longest, cell.size());
      }
    }
  }
  std::vector<Speller> spellers;
  for (const Field& field : *schema_) {
    spellers.push_back(
        {.max_bytes = longest,
         .write = [&rows, column = spellers.size()](
                      char* out, std::size_t row) { return std::ranges::copy(rows[row][column], out).out; },
         .empty_is_null = field.nullable});
  }
  TextColumns made = spell_columns(context_.resources(), rows.size(), spellers);
  rows_before_latest_ = std::exchange(stats_.findings, stats_.findings + rows.size());
  return {schema_, rows.size(), std::move(made.columns), std::move(made.storage)};
}

}  // namespace wiremill::signature
