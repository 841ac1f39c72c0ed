#include "signature/clamav/offset.hpp"

#include "signature/clamav/fields.hpp"

namespace wiremill::signature::clamav {

Offset Offset::parse(std::string_view text, Target target) {
  Offset offset;
  if (text == "*") return offset;
  if (text == "VI") throw Skipped("version_resource");
  if (text.starts_with('$')) throw Skipped("macro");
  if (const std::size_t comma = text.find(','); comma != std::string_view::npos) {
    offset.slack = number_of(text.substr(comma + 1));
    text = text.substr(0, comma);
  }
  const auto after = [&](std::size_t at) { return static_cast<i64>(number_of(text.substr(at))); };
  if (text.starts_with("EOF-")) {
    offset.base = Base::end;
    offset.distance = -after(4);
  } else if (text.starts_with("EP+") || text.starts_with("EP-")) {
    offset.base = Base::entry_point;
    offset.distance = text[2] == '+' ? after(3) : -after(3);
  } else if (text.starts_with("SL+")) {
    offset.base = Base::last_section;
    offset.distance = after(3);
  } else if (text.starts_with("SE")) {
    offset.base = Base::within_section;
    offset.section = after(2);
  } else if (const std::size_t plus = text.find('+');
             text.starts_with('S') && plus != std::string_view::npos) {
    offset.base = Base::section;
    offset.section = number_of(text.substr(1, plus - 1));
    offset.distance = after(plus + 1);
  } else {
    if (!parse_unsigned(text)) throw FormatError(quoted(text) + " is not an offset");
    offset.base = Base::start;
    offset.distance = after(0);
  }
  if (offset.needs_program() && target == Target::mach_o) throw Skipped("mach_o_offset");
  if (offset.needs_program() && target != Target::pe && target != Target::elf)
    throw FormatError("the offset " + quoted(text) + " needs a program as its target");
  return offset;
}

std::optional<Range> Offset::resolve(u64 file_size, const Program* program) const {
  if (base == Base::anywhere) return Range{.most = unbounded};
  u64 origin = base == Base::end ? file_size : 0;
  u64 extent = slack;
  if (needs_program()) {
    if (program == nullptr) return std::nullopt;
    origin = program->entry_point;
    if (base != Base::entry_point) {
      const u64 index = base == Base::last_section ? program->sections.size() - 1 : section;
      if (index >= program->sections.size()) return std::nullopt;
      origin = program->sections[index].at;
      if (base == Base::within_section) extent += program->sections[index].size;
    }
  }
  const i64 first = static_cast<i64>(origin) + distance;
  if (first < 0) return std::nullopt;
  return Range{.least = static_cast<u64>(first), .most = first + extent};
}

}  // namespace wiremill::signature::clamav
