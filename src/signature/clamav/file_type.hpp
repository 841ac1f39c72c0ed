// What ClamAV's targets and offsets need to know of a file.
#pragma once

#include <optional>
#include <vector>

#include "signature/content.hpp"

namespace wiremill::signature::clamav {

/// ClamAV's numbers.
enum class Target : u8 { any, pe, ole2, html, mail, image, elf, text, unused, mach_o, pdf, flash, java };

/// `any` if it is of no other.
Target target_of(Bytes head);

/// Places are offsets in the file.
struct Program {
  struct Section {
    u64 at;
    u64 size;
  };

  u64 entry_point = 0;
  std::vector<Section> sections;
};

/// Nothing unless it is a PE or ELF file whose headers lead to an entry point.
std::optional<Program> read_program(View& view);

}  // namespace wiremill::signature::clamav
