#include "names/dns.hpp"

#include "names/bytes.hpp"

namespace wiremill::names {

std::optional<Finding> parse_dns(std::string_view message) {
  constexpr std::size_t max_label_bytes = 63;
  constexpr u64 last_opcode = 6;
  constexpr u64 most_questions = 255;
  ByteReader reader(message);
  reader.take(2);
  const u64 opcode = reader.number(2) >> 11 & 15;
  const u64 questions = reader.number(2);
  reader.take(6);
  if (opcode > last_opcode || questions == 0 || questions > most_questions) return std::nullopt;

  // Nothing precedes the first name that it could point to, so a pointer is refused like a long label.
  ByteReader name(reader.rest().substr(0, max_name_bytes));
  Finding finding{.kind = Kind::dns_query};
  for (std::string_view label = name.counted(1); !label.empty(); label = name.counted(1)) {
    if (label.size() > max_label_bytes) return std::nullopt;
    if (!finding.text.empty()) finding.text += '.';
    append_escaped(finding.text, label, '.');
  }
  if (name.ran_out()) return std::nullopt;
  if (finding.text.empty()) finding.text += '.';
  return finding;
}

}  // namespace wiremill::names
