#include "scan/engine.hpp"

#include <algorithm>
#include <utility>

#include "wiremill/error.hpp"

namespace wiremill::scanning {
namespace {

constexpr std::size_t min_reassembly_bytes = std::size_t{1} << 20;

RowKind kind_of(const ScanOptions& options, const std::vector<Input>& inputs) {
  if (options.reassembly_bytes < min_reassembly_bytes)
    throw UsageError("reassembly needs at least 1 MiB of memory");
  if (options.count) return RowKind::count;
  return std::ranges::any_of(inputs, &Input::is_capture) ? RowKind::match_in_traffic : RowKind::match;
}

}  // namespace

Engine::Engine(Context context, Matcher matcher, const std::vector<CaptureInput>& inputs,
               const ScanOptions& options, const Limits& limits, const std::stop_token& cancel)
    : context_(std::move(context)),
      matcher_(std::move(matcher)),
      on_cancel_(cancel, [this] { stop_.request_stop(); }),
      job_{.resources = context_.resources(),
           .automaton = matcher_.automaton(),
           .limits = limits,
           .stop = stop_.get_token()},
      inputs_(list_inputs(job_.resources.pool, inputs, !options.raw, job_.stop, stats_.input)),
      kind_(kind_of(options, inputs_)),
      schema_(schema_of(kind_)),
      feeder_(job_, inputs_, options.reassembly_bytes),
      pipeline_(
          job_, [this] { return feeder_.next(); }, feeder_.progress().bytes_total.value_or(0)),
      counts_(options.count ? matcher_.patterns().size() : 0),
      count_rows_(kind_, schema_, matcher_.patterns()) {
  stats_.device = pipeline_.device();
  stats_.device_note = pipeline_.device_note();
  stats_.threads = context_.threads();
  stats_.patterns = matcher_.patterns().size();
  if (std::ranges::any_of(inputs_, &Input::is_capture)) stats_.traffic.emplace();
}

std::optional<Table> Engine::next() {
  if (failure_) std::rethrow_exception(failure_);
  try {
    while (tables_.empty() && !has_ended_) advance();
  } catch (...) {
    // Going on would leave out the matches of the step that failed.
    failure_ = std::current_exception();
    throw;
  }
  if (tables_.empty()) return std::nullopt;
  Table table = std::move(tables_.front());
  tables_.pop_front();
  rows_before_latest_ = std::exchange(rows_, rows_ + table.rows());
  return table;
}

void Engine::advance() {
  if (job_.stop.stop_requested()) throw Cancelled();
  if (found_.hits.empty()) {
    const std::optional<Found> found = pipeline_.next();
    has_ended_ = !found;
    found_ = found.value_or(Found{});
  }
  if (kind_ == RowKind::count) {
    count_matches();
  } else {
    write_matches();
  }
  if (has_ended_) feeder_.report(stats_);
}

void Engine::write_matches() {
  constexpr std::size_t text_bytes_per_list = 4 << 20;
  constexpr std::size_t usual_row_bytes = 64;
  const PatternList& patterns = matcher_.patterns();
  const u32 longest = job_.automaton.longest();
  const std::size_t list_size = text_bytes_per_list / (usual_row_bytes + longest);
  std::vector<std::vector<Table>> lists(
      smaller<std::size_t>(divide_up(found_.hits.size(), list_size), context_.threads()));
  job_.resources.pool.for_each(lists.size(), [&](std::size_t list, unsigned) {
    Found share = found_;
    share.hits =
        share.hits.subspan(list * list_size, smaller(list_size, share.hits.size() - list * list_size));
    RowBuilder rows(kind_, schema_, patterns);
    std::optional<u32> input;
    share.locate(patterns, longest, [&](const Located& match) {
      const Item& item = share.round->items[match.item];
      if (std::exchange(input, item.input) != item.input) rows.set_path(inputs_[item.input].name);
      const u64 last_byte = match.at + patterns.bytes(match.pattern).size() - 1;
      rows.add(item.offset + match.at, match.pattern, share.round->origin_of(match.item, last_byte));
    });
    lists[list] = rows.finish();
  });
  found_.hits = found_.hits.subspan(smaller(found_.hits.size(), lists.size() * list_size));
  for (std::vector<Table>& list : lists) {
    for (Table& table : list) stats_.matches += tables_.emplace_back(std::move(table)).rows();
  }
}

void Engine::count_matches() {
  found_.locate(matcher_.patterns(), job_.automaton.longest(), [&](const Located& match) {
    if (const u32 input = found_.round->items[match.item].input; input != counted_input_) {
      write_counts();
      counted_input_ = input;
    }
    if (counts_[match.pattern]++ == 0) counted_.push_back(match.pattern);
  });
  found_.hits = {};
  if (has_ended_) write_counts();
  std::ranges::move(count_rows_.finish(), std::back_inserter(tables_));
}

void Engine::write_counts() {
  if (counted_.empty()) return;
  std::ranges::sort(counted_);
  count_rows_.set_path(inputs_[counted_input_].name);
  for (const u32 pattern : counted_) {
    stats_.matches += counts_[pattern];
    count_rows_.add(std::exchange(counts_[pattern], 0), pattern);
  }
  counted_.clear();
}

}  // namespace wiremill::scanning
