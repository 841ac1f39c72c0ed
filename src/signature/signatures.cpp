#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "signature/compiled.hpp"

namespace wiremill {
namespace signature {

Compiled::Compiled(ThreadPool& pool, const SignatureSources& sources) {
  if (sources.yara.empty() && !sources.define.empty()) throw UsageError("external variables need YARA rules");
  AtomList atoms;
  if (!sources.clamav.empty())
    size +=
        database.emplace(pool, clamav::read_databases(pool, sources.clamav, files), atoms, skipped).size();
  if (!sources.yara.empty()) {
    size += rules.emplace(sources.yara, sources.define, atoms, files).rules.size();
    rule_judge.emplace(*rules);
  }
  filter = std::move(atoms).compile(pool);
}

void Compiled::judge(Trial& trial) const {
  if (database) database->judge(trial);
  if (rule_judge) rule_judge->judge(trial);
}

}  // namespace signature

YaraSource YaraSource::parse(const std::string& argument) {
  const std::size_t colon = argument.find(':');
  if (std::error_code unknown;
      colon == std::string::npos || colon == 0 || std::filesystem::exists(argument, unknown))
    return {.path = argument};
  return {.path = argument.substr(colon + 1), .name_space = argument.substr(0, colon)};
}

YaraValue parse_yara_value(const std::string& text) {
  if (text == "true" || text == "false") return text == "true";
  const auto spells = [&](auto& number) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    return error == std::errc() && *end == '\0' &&
           text.find_first_not_of("-.0123456789") == std::string::npos;
  };
  if (std::int64_t integer = 0; spells(integer)) return integer;
  if (double fraction = 0; text.find('.') != std::string::npos && spells(fraction)) return fraction;
  return text;
}

Signatures::Signatures(const Context& context, const SignatureSources& sources)
    : compiled_(std::make_shared<signature::Compiled>(context.resources().pool, sources)) {
  if (size() == 0)
    throw UsageError("there are no signatures to look for" +
                     (skipped().empty() ? "" : ": " + skipped_note()));
}

std::uint64_t Signatures::size() const { return compiled_->size; }

const std::map<std::string, std::uint64_t>& Signatures::skipped() const { return compiled_->skipped; }

std::string Signatures::skipped_note() const {
  std::string note;
  for (const auto& [reason, count] : skipped())
    note +=
        fmt::format("{}{} {}", note.empty() ? "signatures that are not evaluated: " : ", ", count, reason);
  return note;
}

const std::vector<std::string>& Signatures::files() const { return compiled_->files; }

}  // namespace wiremill
