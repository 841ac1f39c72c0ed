#include "names/http.hpp"

#include "core/text.hpp"
#include "names/bytes.hpp"

namespace wiremill::names {

Parsed parse_http_request(std::string_view stream) {
  constexpr std::string_view host = "host:";
  constexpr std::string_view version = " HTTP/1.";
  for (bool first = true;; first = false) {
    const std::size_t end = stream.find('\n');
    if (end == std::string_view::npos) return {.wants_more = true};
    std::string_view line = stream.substr(0, end);
    stream.remove_prefix(end + 1);
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.empty() || (first && !line.substr(0, line.size() - 1).ends_with(version))) return {};
    if (lower_case(line.substr(0, host.size())) == host) {
      Finding finding{.kind = Kind::http_host};
      append_escaped(finding.text, trimmed(line.substr(host.size())));
      return {.finding = std::move(finding)};
    }
  }
}

}  // namespace wiremill::names
