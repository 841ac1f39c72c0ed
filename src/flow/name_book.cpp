#include "flow/name_book.hpp"

#include <algorithm>
#include <utility>

namespace wiremill::flow {

using names::Finding;
using names::Kind;

void RowNames::offer(Finding&& finding) {
  Finding* kept = &hello_;
  if (finding.kind == Kind::dns_query) kept = &dns_query_;
  if (finding.kind == Kind::http_host) kept = &http_host_;
  // A whole hello wins over the start of one.
  const bool wins =
      kept->text.empty() || std::pair(finding.kind, finding.record) < std::pair(kept->kind, kept->record);
  Finding taken = std::move(finding);  // Even a loser, so that freeing is spread over the threads.
  if (wins && !taken.text.empty()) *kept = std::move(taken);
}

std::string_view RowNames::hello_line(int line) const {
  std::string_view rest = hello_.text;
  for (; line > 0 && !rest.empty(); --line) rest.remove_prefix(rest.find('\n') + 1);
  return rest.substr(0, rest.find('\n'));
}

std::vector<u32> NameBook::open_round(std::vector<Finding> findings, u64 first_record) {
  std::vector<u32> places;
  places.reserve(findings.size());
  for (const Finding& finding : findings) {
    const auto place = static_cast<u32>(finding.record - first_record);
    if (places.empty() || places.back() != place) places.push_back(place);
  }
  rounds_.push_front(std::move(findings));
  if (rounds_.size() > max_lookahead_rounds + 1U) rounds_.pop_back();
  return places;
}

void NameBook::assign(ThreadPool& pool, std::span<const NotedPacket> noted) {
  constexpr std::size_t piece_size = 512;
  if (noted.empty()) return;
  if (shards_.empty()) shards_ = std::vector<Shard>(1024);
  // Searching these takes a sixth of the cache that searching the findings would.
  std::vector<std::vector<u64>> records(rounds_.size());
  u64 earliest = ~u64{0};
  for (const NotedPacket& packet : noted) earliest = smaller(earliest, packet.record);
  for (std::size_t round = 0; round < rounds_.size(); ++round) {
    if (rounds_[round].empty() || rounds_[round].back().record < earliest) continue;
    records[round].reserve(rounds_[round].size());
    for (const Finding& finding : rounds_[round]) records[round].push_back(finding.record);
  }
  pool.for_each(divide_up(noted.size(), piece_size), [&](std::size_t piece, unsigned) {
    for (const NotedPacket& packet :
         noted.subspan(piece * piece_size, smaller(piece_size, noted.size() - piece * piece_size))) {
      std::size_t round = 0;
      while (records[round].empty() || records[round].front() > packet.record) ++round;
      const std::vector<u64>& sorted = records[round];
      std::size_t at = std::ranges::lower_bound(sorted, packet.record) - sorted.begin();
      Shard& shard = shard_of(packet.first_record);
      const std::scoped_lock lock(shard.mutex);
      RowNames& names = shard.rows[packet.first_record];
      for (; at < sorted.size() && sorted[at] == packet.record; ++at)
        names.offer(std::move(rounds_[round][at]));
    }
  });
}

RowNames NameBook::take(u64 first_record) {
  if (shards_.empty()) return {};
  Shard& shard = shard_of(first_record);
  const std::scoped_lock lock(shard.mutex);
  const auto found = shard.rows.extract(first_record);
  return found ? std::move(found.mapped()) : RowNames{};
}

}  // namespace wiremill::flow
