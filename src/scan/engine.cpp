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
  return std::ranges::any_of(inputs, &Input::may_be_capture) ? RowKind::match_in_traffic : RowKind::match;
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
      maker_(kind_of(options, inputs_), matcher_.patterns(), inputs_, *job_.resources.memory),
      feeder_(job_, inputs_, options.reassembly_bytes),
      pipeline_(
          job_, [this] { return feeder_.next(); }, feeder_.progress().bytes_total.value_or(0)),
      counts_(options.count ? matcher_.patterns().size() : 0) {
  stats_.device = pipeline_.device();
  stats_.device_note = pipeline_.device_note();
  stats_.threads = context_.threads();
  stats_.patterns = matcher_.patterns().size();
  if (std::ranges::any_of(inputs_, &Input::may_be_capture)) stats_.traffic.emplace();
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
  if (maker_.kind() == RowKind::count) {
    count_matches();
  } else {
    write_matches();
  }
  if (has_ended_) feeder_.report(stats_);
}

void Engine::write_matches() {
  constexpr std::size_t least_list_size = 4096;
  const std::size_t list_size =
      smaller(maker_.most_rows(),
              larger<std::size_t>(divide_up(found_.hits.size(), context_.threads()), least_list_size));
  std::vector<std::optional<Table>> made(
      smaller<std::size_t>(divide_up(found_.hits.size(), list_size), context_.threads()));
  job_.resources.pool.for_each(made.size(), [&](std::size_t list, unsigned) {
    Found share = found_;
    share.hits =
        share.hits.subspan(list * list_size, smaller(list_size, share.hits.size() - list * list_size));
    made[list] = table_of(share);
  });
  found_.hits = found_.hits.subspan(smaller(found_.hits.size(), made.size() * list_size));
  for (std::optional<Table>& table : made) {
    if (table) stats_.matches += tables_.emplace_back(std::move(*table)).rows();
  }
}

std::optional<Table> Engine::table_of(const Found& found) const {
  const PatternList& patterns = matcher_.patterns();
  const bool has_origins = maker_.kind() == RowKind::match_in_traffic;
  const Block block = job_.resources.memory->allocate(found.hits.size() * sizeof(Row));
  auto* const rows = reinterpret_cast<Row*>(block.get());
  std::size_t count = 0;
  std::vector<Origin> origins;
  origins.reserve(has_origins ? found.hits.size() : 0);
  found.locate(patterns, job_.automaton.longest(), [&](const Located& match) {
    const Item& item = found.round->items[match.item];
    rows[count++] = {.number = item.offset + match.at, .pattern = match.pattern, .input = item.input};
    if (has_origins)
      origins.push_back(
          found.round->origin_of(match.item, match.at + patterns.bytes(match.pattern).size() - 1));
  });
  if (count == 0) return std::nullopt;
  return maker_.make({rows, count}, origins);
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
  for (std::span<const Row> rows = count_rows_; !rows.empty();) {
    const std::size_t size = smaller(rows.size(), maker_.most_rows());
    tables_.push_back(maker_.make(rows.first(size)));
    rows = rows.subspan(size);
  }
  count_rows_.clear();
}

void Engine::write_counts() {
  std::ranges::sort(counted_);
  for (const u32 pattern : counted_) {
    stats_.matches += counts_[pattern];
    count_rows_.push_back(
        {.number = std::exchange(counts_[pattern], 0), .pattern = pattern, .input = counted_input_});
  }
  counted_.clear();
}

}  // namespace wiremill::scanning
