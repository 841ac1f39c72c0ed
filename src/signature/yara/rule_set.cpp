#include "signature/yara/rule_set.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/text.hpp"
#include "signature/folder.hpp"
#include "wiremill/error.hpp"

namespace wiremill::signature::yara {
namespace {

namespace fs = std::filesystem;

std::string text_of_file(const fs::path& path) {
  std::string text = read_file(path);
  if (text.starts_with("YARA"))
    throw FormatError(path.string() + ": the rules are compiled, and their source is needed");
  if (starts_as_utf16(text)) throw FormatError(path.string() + ": it is UTF-16; save it as UTF-8");
  return std::string(without_byte_order_mark(text));
}

/// Collections often have an index that includes the other files.
void drop_included(std::vector<Text>& texts) {
  std::vector<std::string> paths;
  for (const Text& text : texts) with_includes(text.text, text.path, paths);
  std::error_code unknown;
  std::set<fs::path> included;
  for (const std::string& path : paths) included.insert(fs::weakly_canonical(path, unknown));
  std::erase_if(
      texts, [&](const Text& text) { return included.contains(fs::weakly_canonical(text.path, unknown)); });
}

std::vector<Text> read_texts(std::span<const YaraSource> sources, std::vector<std::string>& paths_read) {
  const auto is_rules = [](const fs::path& path) { return has_ending(path, " .yar .yara "); };
  std::vector<Text> texts;
  for (const YaraSource& source : sources) {
    const std::string name_space = source.name_space.empty() ? "default" : source.name_space;
    if (source.text) {
      texts.push_back({.path = source.path, .name_space = name_space, .text = *source.text});
      continue;
    }
    std::vector<Text> own;
    for (const fs::path& path : files_of(source.path, true, is_rules, ".yar or .yara file")) {
      paths_read.push_back(path);
      const bool is_apart = source.name_space.empty() && path != source.path;
      own.push_back(
          {.path = path, .name_space = is_apart ? path.string() : name_space, .text = text_of_file(path)});
    }
    if (own.size() > 1) drop_included(own);
    std::ranges::move(own, std::back_inserter(texts));
  }
  // An empty stream cannot be opened.
  for (Text& text : texts) text.text += text.text.empty() ? "\n" : "";
  return texts;
}

/// Looking for it is still cheaper than having libyara read every file.
bool is_usable(Atom atom) { return atom.size >= 2 && atom.bits >= 8; }

}  // namespace

RuleSet::RuleSet(std::span<const YaraSource> sources, Externals externals, AtomList& atoms,
                 std::vector<std::string>& paths_read)
    : first_atom(atoms.size()), externals_(std::move(externals)) {
  const std::vector<Text> texts = read_texts(sources, paths_read);
  std::vector<RuleFacts> facts = describe(texts, externals_);
  rules.reserve(facts.size());
  std::map<std::string_view, u32> numbers;
  for (const Text& text : texts) {
    const auto [entry, is_new] = numbers.try_emplace(text.name_space, name_spaces.size());
    if (is_new) name_spaces.push_back({.name = text.name_space});
    const std::vector<Token> tokens =
        tokenize(texts_.emplace_back(with_includes(text.text, text.path, paths_read)));
    const Outline outline = outline_of(tokens);
    std::ranges::copy(outline.imports, std::back_inserter(name_spaces[entry->second].imports));
    for (const RuleText& rule : outline.rules) {
      if (rules.size() == facts.size() || facts[rules.size()].name != rule.name) break;
      add(std::move(facts[rules.size()]), rule, entry->second, atoms);
    }
  }
  if (rules.size() != facts.size())
    throw FormatError("cannot find the text of the rule " + facts[rules.size()].name);
}

void RuleSet::add(RuleFacts facts, const RuleText& text, u32 name_space, AtomList& atoms) {
  NameSpace& space = name_spaces[name_space];
  const auto number = static_cast<u32>(rules.size());
  // A rule may name itself, and is false until it has been decided.
  space.rules.emplace(text.name, number);
  const std::vector<std::string> string_names = std::move(facts.string_names);
  const Names names{.strings = string_names,
                    .rules =
                        [&](std::string_view name, bool is_prefix) {
                          std::vector<u32> found;
                          for (auto rule = space.rules.lower_bound(name);
                               rule != space.rules.end() &&
                               (is_prefix ? rule->first.starts_with(name) : rule->first == name);
                               ++rule)
                            found.push_back(rule->second);
                          return found;
                        },
                    .external =
                        [&](std::string_view name) {
                          const auto found = externals_.find(std::string(name));
                          if (found == externals_.end()) return Value{};
                          if (const bool* const flag = std::get_if<bool>(&found->second))
                            return Value::of(*flag ? 1 : 0);
                          const i64* const integer = std::get_if<i64>(&found->second);
                          return integer != nullptr ? Value::of(*integer) : Value{};
                        }};
  rules.push_back(
      {.facts = std::move(facts), .condition = {text.condition, names}, .name_space = name_space});
  Rule& rule = rules.back();
  if (rule.facts.is_global) space.globals.push_back(number);
  link(rule, text, names);
  list_atoms(rule, atoms);
  if (values_.back().may_hold()) always.push_back(number);
}

/// By the words alone, so that it also serves a condition that cannot be read.
void RuleSet::link(Rule& rule, const RuleText& text, const Names& names) {
  const auto number = static_cast<u32>(&rule - rules.data());
  const std::span<const Token> condition = text.condition;
  const char* copied = text.whole.begin();
  std::set<u32> needs;
  for (std::size_t at = 0; at < condition.size(); ++at) {
    const Token word = condition[at];
    if (!is_word(word) || (at != 0 && condition[at - 1] == ".")) continue;
    const bool is_prefix = at + 2 < condition.size() && condition[at + 1] == "*" &&
                           (condition[at + 2] == "," || condition[at + 2] == ")");
    const std::vector<u32> named = names.rules(word, is_prefix);
    needs.insert(named.begin(), named.end());
    if (is_prefix) {
      // Written out, or libyara 4.2 would count a rule again for each namespace that has one of its name.
      rule.text.append(std::exchange(copied, condition[at + 1].end()), word.begin());
      for (const char* comma = ""; const u32 other : named)
        rule.text.append(std::exchange(comma, ",")).append(rules[other].facts.name);
    }
    if (std::ranges::count(name_spaces[rule.name_space].imports, word) != 0) rule.modules.push_back(word);
    // libyara finds it while it looks for strings, in the first block that looks like a program.
    rule.needs_whole_file = rule.needs_whole_file || word == "entrypoint";
  }
  rule.text.append(copied, text.whole.end());
  needs.erase(number);
  rule.needs.assign(needs.begin(), needs.end());
  for (const u32 needed : needs) rules[needed].needed_by.push_back(number);
}

/// A weak atom has hits everywhere, so it is listed only where the strong ones rule out no file.
void RuleSet::list_atoms(Rule& rule, AtomList& atoms) {
  const std::vector<String> strings = std::move(rule.facts.strings);
  std::vector<u8> is_unlisted(strings.size());
  values_.emplace_back();
  for (const bool weak_too : {false, true}) {
    std::ranges::transform(strings, is_unlisted.begin(), [&](const String& string) {
      const Atom atom = string.needles.weakest();
      return !atom.is_strong() && (string.place || !weak_too || !is_usable(atom));
    });
    values_.back() = Value::nothing();
    values_.back() = rule.condition.evaluate({.file = nullptr, .may_occur = is_unlisted, .rules = values_});
    if (!values_.back().may_hold()) break;
  }
  for (std::size_t index = 0; index < strings.size(); ++index) {
    const String& string = strings[index];
    Sought sought{.first_atom = atoms.size(), .longest = string.needles.longest, .place = string.place};
    for (const Run& run : is_unlisted[index] == 0 ? std::span(string.needles.runs) : std::span<const Run>())
      atoms.add(run, best_atom(run));
    sought.end_atom = atoms.size();
    sought.needs_whole_file = string.has_long_jump || (is_unlisted[index] != 0 && !string.place);
    rule.strings.push_back(sought);
  }
  rule.end_atom = atoms.size();
}

std::vector<u32> RuleSet::closure_of(std::span<const u32> chosen) const {
  std::set<u32> closure;
  std::set<u32> spaces;
  for (std::vector<u32> waiting(chosen.begin(), chosen.end()); !waiting.empty();) {
    const u32 number = waiting.back();
    waiting.pop_back();
    if (!closure.insert(number).second) continue;
    const Rule& rule = rules[number];
    waiting.insert(waiting.end(), rule.needs.begin(), rule.needs.end());
    if (spaces.insert(rule.name_space).second)
      std::ranges::copy(name_spaces[rule.name_space].globals, std::back_inserter(waiting));
  }
  return {closure.begin(), closure.end()};
}

Verifier RuleSet::compile(std::span<const u32> closure) const {
  std::vector<Text> texts;
  bool has_modules = false;
  for (const u32 number : closure) {
    const Rule& rule = rules[number];
    const std::string& space = name_spaces[rule.name_space].name;
    if (texts.empty() || texts.back().name_space != space)
      texts.push_back({.path = rule.facts.name, .name_space = space});
    for (const std::string_view module : rule.modules)
      texts.back().text += fmt::format("import \"{}\"\n", module);
    texts.back().text.append(rule.text) += '\n';
    has_modules = has_modules || !rule.modules.empty();
  }
  return {texts, externals_, has_modules};
}

}  // namespace wiremill::signature::yara
