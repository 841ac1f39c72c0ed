// The text of rules that libyara has accepted. It tells nothing of conditions, so they are read here.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/portable.hpp"

namespace wiremill::signature::yara {

/// A word, a number, a string's name with its sigil, a quoted text, a regex, a hex string or a symbol.
using Token = std::string_view;

std::vector<Token> tokenize(std::string_view text);

bool is_word(Token token);

/// Puts the included files in place of their statements, and adds them to `paths_read`. Throws IoError.
std::string with_includes(std::string_view text, const std::filesystem::path& path,
                          std::vector<std::string>& paths_read);

struct RuleText {
  std::string_view whole;
  std::string_view name;
  std::span<const Token> condition;
};

struct Outline {
  std::vector<std::string_view> imports;
  std::vector<RuleText> rules;
};

Outline outline_of(std::span<const Token> tokens);

}  // namespace wiremill::signature::yara
