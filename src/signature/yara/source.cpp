#include "signature/yara/source.hpp"

#include <algorithm>

#include "core/byte_source.hpp"
#include "wiremill/error.hpp"

namespace wiremill::signature::yara {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_character(char c) { return is_digit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z'); }

std::size_t past(std::string_view text, std::string_view end, std::size_t from) {
  const std::size_t at = text.find(end, from);
  return at == std::string_view::npos ? text.size() : at + end.size();
}

/// 0 if the text starts with neither.
std::size_t size_of_comment_or_space(std::string_view text) {
  if (text.starts_with("/*")) return past(text, "*/", 2);
  if (text.starts_with("//")) return past(text, "\n", 2);
  return static_cast<u8>(text.front()) <= ' ' ? 1 : 0;
}

std::size_t end_of_word(std::string_view text, std::size_t at) {
  return std::find_if_not(text.begin() + at, text.end(), is_word_character) - text.begin();
}

std::size_t size_of_quoted(std::string_view text) {
  std::size_t at = 1;
  while (at < text.size() && text[at] != text.front()) at += text[at] == '\\' ? 2 : 1;
  return smaller(at + 1, text.size());
}

std::size_t size_of_regex(std::string_view text) {
  std::size_t size = size_of_quoted(text);
  for (const char flag : {'i', 's'}) size += text.substr(size).starts_with(flag) ? 1 : 0;
  return size;
}

std::size_t size_of_hex(std::string_view text) {
  std::size_t at = 0;
  while (at < text.size() && text[at] != '}')
    at += larger<std::size_t>(size_of_comment_or_space(text.substr(at)), 1);
  return smaller(at + 1, text.size());
}

std::size_t size_of_token(std::string_view text, Token previous) {
  const char first = text.front();
  for (const std::string_view pair : {"==", "!=", "<=", ">=", "<<", ">>", ".."}) {
    if (text.starts_with(pair)) return 2;
  }
  if (first == '"') return size_of_quoted(text);
  if (first == '/') return size_of_regex(text);
  if (first == '{' && previous == "=") return size_of_hex(text);
  if (first == '#' || first == '@' || first == '!') return end_of_word(text, 1);
  if (first != '$' && !is_word_character(first)) return 1;
  const std::size_t end = end_of_word(text, 1);
  if (first == '$' && text.substr(end).starts_with('*')) return end + 1;
  const bool has_fraction =
      is_digit(first) && end + 1 < text.size() && text[end] == '.' && is_digit(text[end + 1]);
  return has_fraction ? end_of_word(text, end + 1) : end;
}

std::string_view unquoted(Token token) { return token.substr(1, token.size() - 2); }

// NOLINTNEXTLINE(misc-no-recursion): the depth is limited.
void expand(std::string_view text, const std::filesystem::path& path, int depth, std::string& whole,
            std::vector<std::string>& paths_read) {
  constexpr int most_depth = 32;
  if (depth > most_depth) throw FormatError(path.string() + ": includes are nested too deeply");
  const char* copied = text.data();
  const std::vector<Token> tokens =
      text.find("include") != std::string_view::npos ? tokenize(text) : std::vector<Token>();
  for (std::size_t at = 0; at + 1 < tokens.size(); ++at) {
    if (tokens[at] != "include" || !tokens[at + 1].starts_with('"')) continue;
    whole.append(copied, tokens[at].begin());
    copied = tokens[at + 1].end();
    const std::filesystem::path included = path.parent_path() / unquoted(tokens[at + 1]);
    paths_read.push_back(included);
    expand(read_file(included), included, depth + 1, whole, paths_read);
  }
  whole.append(copied, text.end()) += '\n';
}

}  // namespace

std::vector<Token> tokenize(std::string_view text) {
  std::vector<Token> tokens;
  while (!text.empty()) {
    std::size_t size = size_of_comment_or_space(text);
    if (size == 0)
      size = tokens.emplace_back(text.substr(0, size_of_token(text, tokens.empty() ? "" : tokens.back())))
                 .size();
    text.remove_prefix(size);
  }
  return tokens;
}

bool is_word(Token token) {
  return !token.empty() && is_word_character(token.front()) && !is_digit(token.front());
}

std::string with_includes(std::string_view text, const std::filesystem::path& path,
                          std::vector<std::string>& paths_read) {
  std::string whole;
  expand(text, path, 0, whole, paths_read);
  return whole;
}

Outline outline_of(std::span<const Token> tokens) {
  Outline outline;
  for (auto at = tokens.begin(); tokens.end() - at >= 2;) {
    if (*at == "import") {
      outline.imports.push_back(unquoted(at[1]));
      at += 2;
      continue;
    }
    // Hex strings are one token, so the first brace that closes is the rule's.
    const auto end = std::find(at, tokens.end(), "}");
    const auto keyword = std::find(at, end, "rule");
    const auto condition = std::find(keyword, end, "condition");
    if (end == tokens.end() || end - condition < 2) break;
    outline.rules.push_back(
        {.whole = {at->begin(), end->end()}, .name = keyword[1], .condition = {condition + 2, end}});
    at = end + 1;
  }
  return outline;
}

}  // namespace wiremill::signature::yara
