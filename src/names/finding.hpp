#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/portable.hpp"

namespace wiremill::names {

enum class Kind : u8 {
  client_hello,
  /// The start of a ClientHello, which has given a name but can give no fingerprint.
  partial_hello,
  dns_query,
  http_host,
};

/// What a message reveals.
struct Finding {
  Kind kind = Kind::dns_query;
  /// Printable ASCII. For a hello, three lines: the server name, ALPN and JA4.
  std::string text;
};

/// Those of one part of the stream.
struct Findings {
  struct Item {
    u64 record;  ///< Of the packet that completed the message.
    u32 offset;
    u16 size;
    Kind kind;
  };

  std::vector<Item> items;
  std::string text;

  void add(u64 record, const Finding& finding) {
    items.push_back({.record = record,
                     .offset = static_cast<u32>(text.size()),
                     .size = static_cast<u16>(finding.text.size()),
                     .kind = finding.kind});
    text += finding.text;
  }

  [[nodiscard]] std::string_view text_of(const Item& item) const {
    return {text.data() + item.offset, item.size};
  }
};

/// In the order of their records.
using FindingParts = std::vector<std::shared_ptr<const Findings>>;

/// What a parser makes of the start of a message.
struct Parsed {
  std::optional<Finding> finding;
  bool wants_more = false;
};

}  // namespace wiremill::names
