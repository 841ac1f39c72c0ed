#pragma once

#include <array>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/thread_pool.hpp"
#include "flow/layouts/column.hpp"
#include "flow/round.hpp"
#include "names/finding.hpp"

namespace wiremill::flow {

/// Of each kind, the first that a row's packets revealed. Empty where there is none.
struct RowNames {
  std::string_view hello;
  std::string_view dns_query;
  std::string_view http_host;

  [[nodiscard]] std::string_view of(Derived column) const;
};

/// Keeps names on the host from the packets that reveal them until their rows are written. Everything is in
/// the order of the rows' first records, which is the order that they are written in: a hash table's cache
/// misses would cost more than finding the names.
class NameBook {
 public:
  explicit NameBook(ThreadPool& pool) : pool_(pool) {}

  /// Takes the findings of a round, and returns their packets' places in it.
  std::vector<u32> open_round(names::FindingParts parts, u64 first_record, u64 end_record);

  /// Gives the findings to the rows that the round's fold has named.
  void assign(std::vector<NotedPacket>& noted);

  /// Removes the names of a batch of rows. The result is valid until the next call of assign() or take().
  const std::vector<RowNames>& take(std::span<const Basics> rows);

 private:
  struct Found {
    std::string_view text;
    names::Kind kind;
  };

  struct RoundFindings {
    names::FindingParts parts;
    /// Of each part's findings in this round.
    std::vector<u64> first_records;
  };

  /// The names of the rows that opened within a few thousand records.
  struct Page {
    struct Entry {
      u64 first_record;
      u32 offset;
      u16 size;
      names::Kind kind;
      bool taken;
    };

    std::vector<Entry> entries;
    std::string text;

    void offer(u64 first_record, const Found& found);
    void take(std::span<const Basics> rows, std::span<RowNames> out);
    /// Once they are the majority, so that a long flow does not keep its neighbours' names.
    void drop_taken();
  };

  void drop_taken();

  ThreadPool& pool_;
  /// The latest first. A packet may be held back for a few rounds.
  std::deque<RoundFindings> rounds_;
  std::map<u64, Page> pages_;
  std::vector<NotedPacket> sorted_;
  std::vector<RowNames> taken_;
  std::vector<std::map<u64, Page>::iterator> pages_taken_from_;
};

}  // namespace wiremill::flow
