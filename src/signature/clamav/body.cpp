#include "signature/clamav/body.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "signature/clamav/fields.hpp"

namespace wiremill::signature::clamav {
namespace {

constexpr std::size_t npos = std::string_view::npos;

Target parse_target(std::string_view text) {
  const u64 number = text == "*" ? 0 : number_of(text);
  const auto target = static_cast<Target>(smaller<u64>(number, 255));
  if (target == Target::html || target == Target::text) throw Skipped("normalised_text");
  if (target == Target::mail || target == Target::unused || target > Target::java)
    throw Skipped("other_target");
  return target;
}

Range parse_range(std::string_view text) {
  const std::vector<std::string_view> ends = split(text, '-');
  if (ends.size() != 2) throw FormatError(quoted(text) + " is not a range");
  return {.least = number_of(ends[0]), .most = number_of(ends[1])};
}

std::optional<Packing> parse_container(std::string_view type) {
  constexpr std::array<std::pair<std::string_view, Packing>, 5> known{{{"CL_TYPE_ZIP", Packing::zip},
                                                                       {"CL_TYPE_POSIX_TAR", Packing::tar},
                                                                       {"CL_TYPE_GZ", Packing::gzip},
                                                                       {"CL_TYPE_BZ", Packing::bzip2},
                                                                       {"CL_TYPE_XZ", Packing::xz}}};
  if (type == "CL_TYPE_ANY") return std::nullopt;
  for (const auto& [name, packing] : known) {
    if (type == name) return packing;
  }
  throw Skipped("other_container");
}

/// As in C.
i64 parse_integer(std::string_view text) {
  const std::string digits(text);
  char* end = nullptr;
  const i64 value = std::strtoll(digits.c_str(), &end, 0);
  if (digits.empty() || *end != '\0') throw FormatError(quoted(text) + " is not a number");
  return value;
}

/// A semicolon within a subsignature's regular expression divides nothing.
std::vector<std::string_view> split_logical(std::string_view line) {
  constexpr std::size_t first_subsignature = 3;
  std::vector<std::string_view> fields;
  bool is_in_regex = false;
  std::size_t begin = 0;
  for (std::size_t at = 0; (at = line.find_first_of(";/", at)) != npos; ++at) {
    if (line[at] == '/') {
      is_in_regex = is_in_regex != (fields.size() >= first_subsignature && line[at - 1] != '\\');
    } else if (!is_in_regex) {
      fields.push_back(line.substr(begin, at - begin));
      begin = at + 1;
    }
  }
  fields.push_back(line.substr(begin));
  return fields;
}

NumberTest parse_number_test(std::string_view text) {
  const std::size_t open = text.find('(');
  const std::vector<std::string_view> fields = split(text.substr(open + 1, text.size() - open - 2), '#');
  if (open == npos || !text.ends_with(')') || fields.size() != 3 || fields[1].size() < 2)
    throw FormatError(quoted(text) + " is not a number test");
  if (!fields[1].starts_with('i')) throw Skipped("number_as_text");
  const i64 distance =
      parse_integer(fields[0].substr(smaller(fields[0].find_first_not_of("<>"), fields[0].size())));
  NumberTest test{.subsignature = number_of(text.substr(0, open)),
                  .distance = fields[0].starts_with('<') ? -distance : distance,
                  .bytes = static_cast<u64>(fields[1].back() - '0'),
                  .is_big_endian = fields[1][1] != 'l'};
  if (test.bytes > 8 || !std::has_single_bit(test.bytes) || distance < 0 || distance > i64{1} << 40)
    throw FormatError(quoted(text) + " has a wrong distance or length");
  for (const std::string_view comparison : split(fields[2], ',')) {
    if (comparison.find_first_of("<>=") != 0) throw FormatError(quoted(comparison) + " is not a comparison");
    test.tests.emplace_back(comparison.front(), parse_integer(comparison.substr(1)));
  }
  return test;
}

Forms parse_forms(std::string_view pattern, std::string_view flags) {
  if (flags.find_first_not_of("iwaf") != npos)
    throw FormatError(quoted(flags) + " are not a pattern's flags");
  const auto has = [&](char flag) { return flags.find(flag) != npos; };
  Forms forms;
  for (const bool is_wide : {false, true}) {
    if (is_wide ? has('w') : has('a') || !has('w'))
      forms.emplace_back(pattern,
                         Modifiers{.ignores_case = has('i'), .is_wide = is_wide, .is_full_word = has('f')});
  }
  return forms;
}

Subsignature parse_subsignature(std::string_view text, Target target, std::span<const Subsignature> earlier) {
  if (text.starts_with("fuzzy_img#")) throw Skipped("image_hash");
  if (text.starts_with("${")) throw Skipped("macro");
  Subsignature made;
  const std::size_t slash = text.find('/');
  if (const std::size_t colon = text.find(':'); colon < slash && colon != text.find("::")) {
    made.offset = Offset::parse(text.substr(0, colon), target);
    text.remove_prefix(colon + 1);
  }
  if (slash != npos) {
    const std::size_t first = text.find('/');
    const std::size_t last = text.rfind('/');
    if (first == last) throw FormatError("the regular expression is not closed");
    TriggeredRegex regex{.trigger = Formula(text.substr(0, first)),
                         .regex = std::make_unique<Regex>(text.substr(first + 1, last - first - 1),
                                                          split(text.substr(last + 1), ':').front())};
    if (regex.trigger.members() >> earlier.size() != 0)
      throw FormatError("a trigger may only name earlier subsignatures");
    made.test = std::move(regex);
  } else if (text.find('#') != npos) {
    const NumberTest test = parse_number_test(text);
    const Forms* const forms =
        test.subsignature < earlier.size() ? std::get_if<Forms>(&earlier[test.subsignature].test) : nullptr;
    if (forms == nullptr) throw FormatError("a number test must name an earlier pattern");
    if (forms->front().parts.size() != 1) throw Skipped("number_after_gaps");
    made.test = test;
  } else {
    const std::size_t flags = smaller(text.find("::"), text.size());
    made.test = parse_forms(text.substr(0, flags), text.substr(smaller(flags + 2, text.size())));
  }
  return made;
}

}  // namespace

Body::Body(std::string_view line, Format format) {
  const std::vector<std::string_view> fields =
      format == Format::ldb ? split_logical(line) : split(line, format == Format::db ? '=' : ':');
  name = fields.front();
  if (name.empty()) throw FormatError("the signature has no name");
  if (format == Format::ldb) {
    read_logical(fields);
  } else if (format == Format::ndb) {
    read_plain(fields);
  } else {
    read_plain(
        std::array<std::string_view, 4>{name, "0", "*", line.substr(smaller(line.size(), name.size() + 1))});
  }
  // A weak atom has hits everywhere, so it is listed only where the strong ones rule out no file.
  list_anchors(false);
  if (needs_no_hit()) list_anchors(true);
}

void Body::read_plain(std::span<const std::string_view> fields) {
  if (fields.size() < 4) throw FormatError("name:target:offset:pattern is expected");
  require_levels(fields.subspan(4));
  target = parse_target(fields[1]);
  subsignatures.push_back({.offset = Offset::parse(fields[2], target), .test = parse_forms(fields[3], "")});
}

void Body::read_logical(std::span<const std::string_view> fields) {
  if (fields.size() < 4) throw FormatError("name;attributes;formula;subsignatures is expected");
  if (fields[1].find("Target:") == npos) throw FormatError("the attribute Target is missing");
  for (const std::string_view attribute : split(fields[1], ',')) {
    const std::size_t colon = attribute.find(':');
    if (colon == npos) throw FormatError(quoted(attribute) + " is not an attribute");
    read_attribute(attribute.substr(0, colon), attribute.substr(colon + 1));
  }
  if ((entry_point || sections) && target == Target::mach_o) throw Skipped("mach_o_offset");
  formula = Formula(fields[2]);
  if (const std::size_t named = std::bit_width(formula.members()); named != fields.size() - 3)
    throw FormatError(
        fmt::format("the formula needs {} subsignatures, and there are {}", named, fields.size() - 3));
  for (const std::string_view field : fields.subspan(3))
    subsignatures.push_back(parse_subsignature(field, target, subsignatures));
}

void Body::read_attribute(std::string_view key, std::string_view value) {
  if (key == "Engine") {
    const Range levels = parse_range(value);
    require_level(levels.least, levels.most);
  } else if (key == "Target") {
    target = parse_target(value);
  } else if (key == "FileSize") {
    file_size = parse_range(value);
  } else if (key == "EntryPoint") {
    entry_point = parse_range(value);
  } else if (key == "NumberOfSections") {
    sections = parse_range(value);
  } else if (key == "Container") {
    const std::optional<Packing> nearest = parse_container(value);
    is_outermost = !nearest;
    if (nearest && containers.empty()) containers.push_back(nearest);
  } else if (key == "Intermediates") {
    containers.clear();
    for (const std::string_view type : split(value, '>'))
      containers.insert(containers.begin(), parse_container(type));
  } else {
    throw Skipped("other_attribute");
  }
}

void Body::list_anchors(bool weak_too) {
  for (Subsignature& subsignature : subsignatures) {
    auto* const forms = std::get_if<Forms>(&subsignature.test);
    for (Pattern& pattern : forms != nullptr ? std::span(*forms) : std::span<Pattern>()) {
      for (Anchor& anchor : pattern.anchors) anchor.is_listed = anchor.atom.is_strong();
      if (weak_too)
        std::ranges::max_element(pattern.anchors, {}, [](const Anchor& anchor) {
          return anchor.atom.bits;
        })->is_listed = true;
      pattern.atoms = std::ranges::count_if(pattern.anchors, &Anchor::is_listed);
    }
  }
}

void Body::add_atoms(AtomList& atoms) const {
  for (const Subsignature& subsignature : subsignatures) {
    for (const Pattern& pattern : subsignature.forms()) {
      for (const Anchor& anchor : pattern.anchors) {
        if (anchor.is_listed) atoms.add(anchor.run, anchor.atom);
      }
    }
  }
}

Members Body::possible(Members with_hits) const {
  Members all = 0;
  for (std::size_t index = 0; index < subsignatures.size(); ++index) {
    const auto& test = subsignatures[index].test;
    bool may_match = false;
    if (const auto* const forms = std::get_if<Forms>(&test)) {
      may_match = (with_hits >> index & 1) != 0 || std::ranges::count(*forms, 0, &Pattern::atoms) != 0;
    } else if (const auto* const regex = std::get_if<TriggeredRegex>(&test)) {
      may_match = regex->trigger.may_hold(all);
    } else {
      may_match = (all >> std::get<NumberTest>(test).subsignature & 1) != 0;
    }
    all |= Members{may_match} << index;
  }
  return all;
}

}  // namespace wiremill::signature::clamav
