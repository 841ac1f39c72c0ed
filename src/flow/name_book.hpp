#pragma once

#include <array>
#include <deque>
#include <mutex>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/thread_pool.hpp"
#include "flow/round.hpp"
#include "names/finding.hpp"

namespace wiremill::flow {

/// Of each kind, the first that a row's packets revealed.
class RowNames {
 public:
  void offer(names::Finding&& finding);

  // Empty where there is none.
  [[nodiscard]] std::string_view server_name() const { return hello_line(0); }
  [[nodiscard]] std::string_view alpn() const { return hello_line(1); }
  [[nodiscard]] std::string_view ja4() const { return hello_line(2); }
  [[nodiscard]] std::string_view dns_query() const { return dns_query_.text; }
  [[nodiscard]] std::string_view http_host() const { return http_host_.text; }

 private:
  [[nodiscard]] std::string_view hello_line(int line) const;

  names::Finding hello_;
  names::Finding dns_query_;
  names::Finding http_host_;
};

/// Keeps names on the host from the packets that reveal them until their rows are written.
class NameBook {
 public:
  /// Takes the findings in a round's packets, and returns those packets' places in it.
  std::vector<u32> open_round(std::vector<names::Finding> findings, u64 first_record);

  /// Gives the findings to the rows that the round's fold has named.
  void assign(ThreadPool& pool, std::span<const NotedPacket> noted);

  /// Removes a row's names. Safe on several threads at once.
  RowNames take(u64 first_record);

 private:
  struct alignas(64) Shard {
    std::mutex mutex;
    std::unordered_map<u64, RowNames> rows;
  };

  /// Rows that are written together fall in one shard, and so to one thread.
  Shard& shard_of(u64 first_record) { return shards_[first_record / 256 % shards_.size()]; }

  /// The latest first. A packet may be held back for a few rounds.
  std::deque<std::vector<names::Finding>> rounds_;
  std::vector<Shard> shards_;  ///< None until there is a name.
};

}  // namespace wiremill::flow
