#include "core/csv.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "core/text.hpp"

namespace wiremill {
namespace {

/// Reads a quoted cell from its opening quote, and returns whether it closes.
bool read_quoted(std::string_view text, std::size_t& at, std::string& cell) {
  ++at;
  while (true) {
    const std::size_t quote = text.find('"', at);
    if (quote == std::string_view::npos) return false;
    cell += text.substr(at, quote - at);
    at = quote + 1;
    if (!text.substr(at).starts_with('"')) return true;
    cell += text[at++];
  }
}

}  // namespace

std::optional<std::size_t> read_csv_record(std::string_view text, bool is_all, char separator,
                                           std::vector<std::string>& cells) {
  cells.clear();
  std::size_t at = 0;
  for (bool more = true; more; ++at) {
    std::string quoted;
    while (at < text.size() && text[at] == ' ') ++at;
    if (text.substr(at).starts_with('"') && !read_quoted(text, at, quoted)) return std::nullopt;
    const std::size_t start = at;
    while (at < text.size() && text[at] != separator && text[at] != '\n' && text[at] != '\r') ++at;
    const std::string_view plain = text.substr(start, at - start);
    // The quote that seemed to close this cell has then opened one in a later row.
    if (!trimmed(plain).empty() && quoted.find_first_of("\r\n") != std::string::npos) return std::nullopt;
    cells.emplace_back(trimmed(quoted.empty() ? plain : quoted.append(plain)));
    more = at < text.size() && text[at] == separator;
  }
  if (at >= text.size() && !is_all) return std::nullopt;
  if (at < text.size() && text[at - 1] == '\r' && text[at] == '\n') ++at;
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return std::min(at, text.size());
}

CsvDialect find_csv_dialect(std::string_view start, const KnownName& is_known) {
  constexpr std::size_t most_records = 100;
  CsvDialect best;
  std::tuple<std::size_t, bool, std::size_t> best_score;
  for (const char separator : {',', ';', '\t', '|'}) {
    std::vector<std::vector<std::string>> records;
    std::map<std::size_t, std::size_t> widths;
    for (std::string_view rest = start; !rest.empty() && records.size() < most_records;) {
      rest.remove_prefix(
          read_csv_record(rest, true, separator, records.emplace_back()).value_or(rest.size()));
      if (!records.back().empty()) ++widths[records.back().size()];
    }
    for (std::size_t index = 0; index < records.size(); ++index) {
      const std::vector<std::string>& cells = records[index];
      const std::size_t known = is_known ? std::ranges::count_if(cells, is_known) : 0;
      const std::tuple score(known, cells.size() > 1, widths[cells.size()]);
      if (score <= best_score) continue;
      best_score = score;
      best = {.separator = separator, .header_index = index};
    }
  }
  return best;
}

}  // namespace wiremill
