#include "signature/clamav/file_type.hpp"

#include <algorithm>
#include <array>

namespace wiremill::signature::clamav {
namespace {

using namespace std::string_view_literals;

/// A header's fields. Its bytes are copied, and zeros stand for those that the file lacks.
class Header {
 public:
  Header(View& view, u64 at, u64 size, bool is_big_endian = false) : is_big_endian_(is_big_endian) {
    const Bytes bytes = view.get(at, size);
    bytes_.assign(bytes.begin(), bytes.end());
    is_whole = bytes.size() == size;
  }

  [[nodiscard]] u64 number(std::size_t at, std::size_t size) const {
    return number_in(bytes_, at, size, is_big_endian_);
  }

  bool is_whole;

 private:
  std::vector<u8> bytes_;
  bool is_big_endian_;
};

u64 align_down(u64 value, u64 alignment) { return alignment == 0 ? value : value / alignment * alignment; }
u64 align_up(u64 value, u64 alignment) { return alignment == 0 ? value : round_up(value, alignment); }

/// Sections are aligned as Windows aligns them.
std::optional<Program> read_pe(View& view) {
  constexpr u64 coff_bytes = 24;
  constexpr u64 least_optional_bytes = 96;
  constexpr u64 section_bytes = 40;
  constexpr u64 sector_bytes = 0x200;
  const u64 start = Header(view, 0x3c, 4).number(0, 4);
  const Header header(view, start, coff_bytes + least_optional_bytes);
  const u64 count = header.number(6, 2);
  const u64 optional_bytes = header.number(20, 2);
  if (start == 0 || !header.is_whole || header.number(0, 4) != 0x4550 || count == 0 ||
      optional_bytes < least_optional_bytes)
    return std::nullopt;
  const Header table(view, start + coff_bytes + optional_bytes, count * section_bytes);
  if (!table.is_whole) return std::nullopt;
  const auto field = [&](u64 section, u64 at) { return table.number(section * section_bytes + at, 4); };
  const u64 entry_address = header.number(coff_bytes + 16, 4);
  const u64 memory_alignment = header.number(coff_bytes + 32, 4);
  u64 file_alignment = header.number(coff_bytes + 36, 4);
  for (u64 section = 0; section < count; ++section) {
    const u64 at = field(section, 20);
    if (field(section, 16) != 0 && align_down(at, file_alignment) != at && at % sector_bytes == 0)
      file_alignment = sector_bytes;
  }

  Program program;
  std::optional<u64> entry_point;
  for (u64 section = 0; section < count; ++section) {
    const u64 at = align_down(field(section, 20), file_alignment);
    const u64 stated_size = align_up(field(section, 16), file_alignment);
    if (stated_size != 0 && field(section, 20) >= view.size()) continue;
    const u64 size = stated_size == 0 ? 0 : smaller(stated_size, view.size() - at);
    program.sections.push_back({.at = at, .size = size});
    if (const u64 inside = entry_address - align_down(field(section, 12), memory_alignment); inside < size)
      entry_point = at + inside;
  }
  if (entry_address < align_up(header.number(coff_bytes + 60, 4), memory_alignment))
    entry_point = entry_address;
  if (!entry_point || *entry_point >= view.size()) return std::nullopt;
  program.entry_point = *entry_point;
  return program;
}

std::optional<Program> read_elf(View& view) {
  const Bytes head = view.head();
  if (head.size() < 52 || (head[4] != 1 && head[4] != 2)) return std::nullopt;
  const u64 word = u64{4} * head[4];
  const bool is_big_endian = head[5] != 1;
  const Header header(view, 0, 40 + 3 * word, is_big_endian);
  const u64 entry_address = header.number(24, word);
  const u64 segment_bytes = 8 + 6 * word;
  const u64 section_bytes = 16 + 6 * word;
  const u64 segment_count = entry_address == 0 ? 0 : header.number(32 + 3 * word, 2);
  const u64 section_count = header.number(36 + 3 * word, 2);
  const Header segments(view, header.number(24 + word, word), segment_count * segment_bytes, is_big_endian);
  const Header sections(view, header.number(24 + 2 * word, word), section_count * section_bytes,
                        is_big_endian);
  if (!segments.is_whole || !sections.is_whole) return std::nullopt;

  const auto place = [](u64 number) { return smaller(number, u64{1} << 60); };
  Program program{.entry_point = place(entry_address)};
  u64 segment = 0;
  for (; segment < segment_count; ++segment) {
    const auto field = [&](u64 words) {
      return segments.number(segment * segment_bytes + words * word, word);
    };
    if (entry_address < field(2) || entry_address - field(2) >= field(5)) continue;
    program.entry_point = place(field(1) + entry_address - field(2));
    break;
  }
  if (segment_count != 0 && segment == segment_count) return std::nullopt;
  for (u64 section = 0; section < section_count; ++section) {
    const auto field = [&](u64 words) {
      return sections.number(section * section_bytes + 8 + words * word, word);
    };
    program.sections.push_back({.at = place(field(2)), .size = place(field(3))});
  }
  return program;
}

}  // namespace

Target target_of(Bytes head) {
  constexpr std::array<std::pair<std::string_view, Target>, 17> magics{{
      {"MZ", Target::pe},
      {"\177ELF", Target::elf},
      {"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", Target::ole2},
      {"GIF", Target::image},
      {"BM", Target::image},
      {"\xff\xd8\xff", Target::image},
      {"\x89PNG", Target::image},
      {"II*\0"sv, Target::image},
      {"MM\0*"sv, Target::image},
      {"\xce\xfa\xed\xfe", Target::mach_o},
      {"\xcf\xfa\xed\xfe", Target::mach_o},
      {"\xfe\xed\xfa\xce", Target::mach_o},
      {"\xfe\xed\xfa\xcf", Target::mach_o},
      {"\0\0\0\fjP  \r\n\x87\n"sv, Target::image},
      {"CWS", Target::flash},
      {"FWS", Target::flash},
      {"ZWS", Target::flash},
  }};
  const std::string_view start = as_text(head);
  // Java's version stands where a universal binary has its few architectures.
  if (start.starts_with("\xca\xfe\xba\xbe\0\0\0"sv) && head.size() >= 8)
    return head[7] < 0x20 ? Target::mach_o : Target::java;
  for (const auto& [magic, target] : magics) {
    if (start.starts_with(magic)) return target;
  }
  // Readers accept a PDF with something before it.
  return start.find("%PDF-") != std::string_view::npos ? Target::pdf : Target::any;
}

std::optional<Program> read_program(View& view) {
  const Target target = target_of(view.head());
  if (target == Target::pe) return read_pe(view);
  return target == Target::elf ? read_elf(view) : std::nullopt;
}

}  // namespace wiremill::signature::clamav
