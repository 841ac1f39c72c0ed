#include "flow/name_book.hpp"

#include <algorithm>
#include <utility>

#include "core/parallel_sort.hpp"

namespace wiremill::flow {
namespace {

using names::Kind;
using Item = names::Findings::Item;

constexpr u64 page_records = 8192;

std::string_view line_of(std::string_view text, int line) {
  for (; line > 0 && !text.empty(); --line) text.remove_prefix(text.find('\n') + 1);
  return text.substr(0, text.find('\n'));
}

}  // namespace

std::string_view RowNames::of(Derived column) const {
  if (column == Derived::dns_query) return dns_query;
  if (column == Derived::http_host) return http_host;
  return line_of(hello, static_cast<int>(column) - static_cast<int>(Derived::server_name));
}

void NameBook::Page::offer(u64 first_record, const Found& found) {
  const auto key_of = [](const Entry& entry) { return std::pair(entry.first_record, entry.kind); };
  const Entry entry{.first_record = first_record,
                    .offset = static_cast<u32>(text.size()),
                    .size = static_cast<u16>(found.text.size()),
                    .kind = found.kind,
                    .taken = false};
  const bool is_last = entries.empty() || key_of(entries.back()) < key_of(entry);
  const auto place = is_last ? entries.end() : std::ranges::lower_bound(entries, key_of(entry), {}, key_of);
  if (!is_last && key_of(*place) == key_of(entry)) return;
  entries.insert(place, entry);
  text += found.text;
}

void NameBook::Page::take(std::span<const Basics> rows, std::span<RowNames> out) {
  auto entry = entries.begin();
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (; entry != entries.end() && entry->first_record <= rows[row].first_record; ++entry) {
      if (entry->first_record != rows[row].first_record) continue;
      entry->taken = true;
      std::string_view* name = &out[row].hello;
      if (entry->kind == Kind::dns_query) name = &out[row].dns_query;
      if (entry->kind == Kind::http_host) name = &out[row].http_host;
      // A whole hello sorts before the start of one.
      if (name->empty()) *name = std::string_view(text).substr(entry->offset, entry->size);
    }
  }
}

void NameBook::Page::drop_taken() {
  if (2 * static_cast<std::size_t>(std::ranges::count(entries, true, &Entry::taken)) < entries.size()) return;
  Page kept;
  for (const Entry& entry : entries) {
    if (!entry.taken)
      kept.offer(entry.first_record,
                 {.text = std::string_view(text).substr(entry.offset, entry.size), .kind = entry.kind});
  }
  std::swap(*this, kept);
}

std::vector<u32> NameBook::open_round(names::FindingParts parts, u64 first_record, u64 end_record) {
  if (rounds_.size() > max_lookahead_rounds) rounds_.pop_back();
  RoundFindings& round = rounds_.emplace_front();
  std::vector<u32> places;
  for (auto& part : parts) {
    const auto begin = std::ranges::lower_bound(part->items, first_record, {}, &Item::record);
    const auto end = std::ranges::lower_bound(part->items, end_record, {}, &Item::record);
    if (begin == end) continue;
    for (const Item& item : std::span(begin, end)) {
      const auto place = static_cast<u32>(item.record - first_record);
      if (places.empty() || places.back() != place) places.push_back(place);
    }
    round.first_records.push_back(begin->record);
    round.parts.push_back(std::move(part));
  }
  return places;
}

void NameBook::assign(std::vector<NotedPacket>& noted) {
  constexpr std::size_t list_size = 4096;
  drop_taken();
  std::vector<std::span<NotedPacket>> lists;
  for (std::size_t at = 0; at < noted.size(); at += list_size)
    lists.push_back(std::span(noted).subspan(at, smaller(list_size, noted.size() - at)));
  parallel_sort(pool_, lists, sorted_);

  std::vector<std::pair<Page*, std::span<const NotedPacket>>> work;
  for (auto begin = sorted_.begin(), end = begin; begin != sorted_.end(); begin = end) {
    const u64 page = begin->first_record / page_records;
    end = std::ranges::lower_bound(begin, sorted_.end(), (page + 1) * page_records, {},
                                   &NotedPacket::first_record);
    work.emplace_back(&pages_[page], std::span(begin, end));
  }
  pool_.for_each(work.size(), [&](std::size_t index, unsigned) {
    for (const NotedPacket& packet : work[index].second) {
      auto round = rounds_.begin();
      while (round->parts.empty() || round->first_records.front() > packet.record) ++round;
      const auto after = std::ranges::upper_bound(round->first_records, packet.record);
      const names::Findings& part = *round->parts[after - round->first_records.begin() - 1];
      for (const Item& item : std::ranges::equal_range(part.items, packet.record, {}, &Item::record))
        work[index].first->offer(packet.first_record, {.text = part.text_of(item), .kind = item.kind});
    }
  });
}

const std::vector<RowNames>& NameBook::take(std::span<const Basics> rows) {
  drop_taken();
  taken_.resize(rows.size());
  std::vector<std::span<const Basics>> runs;
  std::vector<Page*> pages;
  for (auto begin = rows.begin(), end = begin; begin != rows.end(); begin = end) {
    const u64 page = begin->first_record / page_records;
    end = std::ranges::lower_bound(begin, rows.end(), (page + 1) * page_records, {}, &Basics::first_record);
    const auto found = pages_.find(page);
    if (found != pages_.end()) pages_taken_from_.push_back(found);
    runs.emplace_back(begin, end);
    pages.push_back(found != pages_.end() ? &found->second : nullptr);
  }
  pool_.for_each(runs.size(), [&](std::size_t index, unsigned) {
    const auto out = std::span(taken_).subspan(runs[index].data() - rows.data(), runs[index].size());
    std::ranges::fill(out, RowNames{});
    if (pages[index] != nullptr) pages[index]->take(runs[index], out);
  });
  return taken_;
}

void NameBook::drop_taken() {
  pool_.for_each(pages_taken_from_.size(),
                 [&](std::size_t index, unsigned) { pages_taken_from_[index]->second.drop_taken(); });
  for (const auto page : std::exchange(pages_taken_from_, {})) {
    if (page->second.entries.empty()) pages_.erase(page);
  }
}

}  // namespace wiremill::flow
