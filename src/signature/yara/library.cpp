#include "signature/yara/library.hpp"

#include <fmt/format.h>
#include <yara/compiler.h>
#include <yara/error.h>
#include <yara/libyara.h>
#include <yara/rules.h>
#include <yara/scan.h>

#include <atomic>
#include <cstdio>
#include <exception>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "wiremill/error.hpp"

namespace wiremill {

std::string_view libyara_version() { return YR_VERSION; }

namespace signature::yara {
namespace {

void check(int error) {
  if (error == ERROR_INSUFFICIENT_MEMORY) throw std::bad_alloc();
  if (error == ERROR_TOO_MANY_RE_FIBERS) throw FormatError("a regular expression is too complex for libyara");
  if (error != ERROR_SUCCESS) throw FormatError(fmt::format("libyara has failed with its error {}", error));
}

class Compiler {
 public:
  explicit Compiler(const Externals& externals) {
    static const int started = yr_initialize();
    check(started);
    YR_COMPILER* created = nullptr;
    check(yr_compiler_create(&created));
    handle_.reset(created, yr_compiler_destroy);
    yr_compiler_set_callback(created, note_error, this);
    for (const auto& [name, value] : externals)
      check(std::visit(
          [&, identifier = name.c_str()](const auto& known) { return define(identifier, known); }, value));
  }

  /// Keeps the needles of each hex string and regex, by its rule's number and in their order.
  void keep_needles(std::map<u32, std::vector<Needles>>& kept) {
    needles_ = &kept;
    yr_compiler_set_re_ast_callback(handle_.get(), note_tree, this);
  }

  std::shared_ptr<YR_RULES> compile(std::span<const Text> texts) {
    for (const Text& text : texts) {
      // Only a file has a name, and may hold zero bytes.
      const std::unique_ptr<FILE, int (*)(FILE*)> file(
          fmemopen(const_cast<char*>(text.text.data()), text.text.size(), "r"), fclose);
      if (!file) throw std::bad_alloc();
      if (yr_compiler_add_file(handle_.get(), file.get(), text.name_space.c_str(), text.path.c_str()) != 0)
        throw FormatError(first_error_);
    }
    YR_RULES* rules = nullptr;
    check(yr_compiler_get_rules(handle_.get(), &rules));
    return {rules, yr_rules_destroy};
  }

 private:
  int define(const char* name, bool value) {
    return yr_compiler_define_boolean_variable(handle_.get(), name, value ? 1 : 0);
  }
  int define(const char* name, i64 value) {
    return yr_compiler_define_integer_variable(handle_.get(), name, value);
  }
  int define(const char* name, double value) {
    return yr_compiler_define_float_variable(handle_.get(), name, value);
  }
  int define(const char* name, const std::string& value) {
    return yr_compiler_define_string_variable(handle_.get(), name, value.c_str());
  }

  static void note_error(int level, const char* file, int line, const YR_RULE* /*rule*/, const char* message,
                         void* self) {
    std::string& first = static_cast<Compiler*>(self)->first_error_;
    if (level == YARA_ERROR_LEVEL_ERROR && first.empty())
      first = fmt::format("{}:{}: {}", file != nullptr ? file : "", line, as_utf8(message));
    if (first.ends_with('"') && std::string_view(message).starts_with("undefined identifier"))
      first += "; if it is an external variable, define it";
  }

  static void note_tree(const YR_RULE* /*rule*/, const char* /*name*/, const RE_AST* tree, void* self) {
    const Compiler& compiler = *static_cast<Compiler*>(self);
    (*compiler.needles_)[compiler.handle_->current_rule_idx].push_back(needles_of(*tree->root_node));
  }

  std::shared_ptr<YR_COMPILER> handle_;
  std::string first_error_;
  std::map<u32, std::vector<Needles>>* needles_ = nullptr;
};

/// A key that comes again gets a list of its values.
std::string meta_of(const YR_RULE* rule) {
  nlohmann::ordered_json all;
  const YR_META* meta = nullptr;
  yr_rule_metas_foreach(rule, meta) {
    nlohmann::ordered_json value = meta->integer;
    if (meta->type == META_TYPE_BOOLEAN) value = meta->integer != 0;
    if (meta->type == META_TYPE_STRING) value = as_utf8(meta->string);
    nlohmann::ordered_json& known = all[meta->identifier];
    if (known.is_null()) {
      known = value;
      continue;
    }
    if (!known.is_array()) known = nlohmann::ordered_json::array({known});
    known.push_back(value);
  }
  return all.is_null() ? "" : all.dump();
}

RuleFacts facts_of(const YR_RULE* rule, std::span<Needles> parsed) {
  constexpr u32 has_tree =
      STRING_FLAGS_HEXADECIMAL | STRING_FLAGS_REGEXP | STRING_FLAGS_BASE64 | STRING_FLAGS_BASE64_WIDE;
  RuleFacts facts{.name = rule->identifier,
                  .name_space = as_utf8(rule->ns->name),
                  .meta = meta_of(rule),
                  .is_private = RULE_IS_PRIVATE(rule) != 0,
                  .is_global = RULE_IS_GLOBAL(rule) != 0};
  const char* tag = nullptr;
  yr_rule_tags_foreach(rule, tag) facts.tags.append(facts.tags.empty() ? "" : " ").append(tag);
  const YR_STRING* string = nullptr;
  std::size_t used = 0;
  yr_rule_strings_foreach(rule, string) {
    if (string->chained_to != nullptr) continue;
    std::optional<Needles> needles;
    if ((string->flags & has_tree) != 0 && used++ < parsed.size()) needles = std::move(parsed[used - 1]);
    if (used > parsed.size()) break;
    facts.string_names.emplace_back(string->identifier);
    facts.strings.emplace_back(*string, std::move(needles));
  }
  if (used != parsed.size())
    throw FormatError("this version of libyara hides the strings of the rule " + facts.name);
  return facts;
}

/// A compiler reserves a MiB for each of its tables. A saved copy takes only what they hold.
std::shared_ptr<YR_RULES> compacted(YR_RULES* rules) {
  char* saved = nullptr;
  std::size_t size = 0;
  std::unique_ptr<FILE, int (*)(FILE*)> file(open_memstream(&saved, &size), fclose);
  if (!file) throw std::bad_alloc();
  YR_STREAM stream{.user_data = file.get(),
                   .read = [](void* to, std::size_t item, std::size_t count,
                              void* from) { return fread(to, item, count, static_cast<FILE*>(from)); },
                   .write = [](const void* from, std::size_t item, std::size_t count,
                               void* to) { return fwrite(from, item, count, static_cast<FILE*>(to)); }};
  const int saving = yr_rules_save_stream(rules, &stream);
  file.reset();
  const std::unique_ptr<char, void (*)(void*)> owner(saved, free);
  check(saving);
  file.reset(fmemopen(saved, size, "r"));
  if (!file) throw std::bad_alloc();
  stream.user_data = file.get();
  YR_RULES* loaded = nullptr;
  check(yr_rules_load_stream(&stream, &loaded));
  return {loaded, yr_rules_destroy};
}

/// libyara goes through a file's blocks once for the strings, and then again whenever a condition reads. The
/// first pass gets the stretches. Later ones get both ends, and the whole file only if these are not enough.
class Blocks {
 public:
  Blocks(View& view, std::span<const Stretch> stretches, bool has_modules)
      : view_(view),
        stretches_(stretches),
        for_reads_{{{.begin = 0, .end = view.head().size()},
                    {.begin = view.size() - view.head().size(), .end = view.size()},
                    {.begin = 0, .end = view.size()}}},
        has_modules_(has_modules) {}

  YR_MEMORY_BLOCK_ITERATOR iterator() {
    return {.context = this,
            .first = [](YR_MEMORY_BLOCK_ITERATOR* own) { return of(own).first(); },
            .next = [](YR_MEMORY_BLOCK_ITERATOR* own) { return of(own).next(); },
            .file_size = [](YR_MEMORY_BLOCK_ITERATOR* own) { return of(own).view_.size(); },
            .last_error = ERROR_SUCCESS};
  }

  /// It cannot pass through libyara.
  std::exception_ptr failure;

 private:
  static Blocks& of(YR_MEMORY_BLOCK_ITERATOR* iterator) { return *static_cast<Blocks*>(iterator->context); }

  YR_MEMORY_BLOCK* first() {
    left_ = passes_++ == 0 ? stretches_ : std::span<const Stretch>(for_reads_).subspan(has_modules_ ? 2 : 0);
    return next();
  }

  YR_MEMORY_BLOCK* next() {
    if (left_.empty()) return nullptr;
    block_ = {.size = left_.front().end - left_.front().begin,
              .base = left_.front().begin,
              .context = this,
              .fetch_data = fetch};
    left_ = left_.subspan(1);
    return &block_;
  }

  static const u8* fetch(YR_MEMORY_BLOCK* block) {
    Blocks& blocks = *static_cast<Blocks*>(block->context);
    View& view = blocks.view_;
    try {
      if (block->base == 0 && block->size == view.head().size()) return view.head().data();
      return block->size == view.size() ? view.whole().data() : view.get(block->base, block->size).data();
    } catch (...) {
      blocks.failure = std::current_exception();
      return nullptr;
    }
  }

  View& view_;
  std::span<const Stretch> stretches_;
  std::array<Stretch, 3> for_reads_;
  bool has_modules_;
  int passes_ = 0;
  std::span<const Stretch> left_;
  YR_MEMORY_BLOCK block_{};
};

int note_message(YR_SCAN_CONTEXT* scanner, int message, void* subject, void* outcome) {
  Outcome& own = *static_cast<Outcome*>(outcome);
  if (message == CALLBACK_MSG_RULE_MATCHING)
    own.matched.push_back(static_cast<YR_RULE*>(subject) - scanner->rules->rules_table);
  if (message == CALLBACK_MSG_TOO_MANY_MATCHES)
    own.flooded.push_back(static_cast<YR_STRING*>(subject)->rule_idx);
  return CALLBACK_CONTINUE;
}

}  // namespace

std::vector<RuleFacts> describe(std::span<const Text> texts, const Externals& externals) {
  std::map<u32, std::vector<Needles>> needles;
  Compiler compiler(externals);
  compiler.keep_needles(needles);
  const std::shared_ptr<YR_RULES> rules = compiler.compile(texts);
  std::vector<RuleFacts> all;
  all.reserve(rules->num_rules);
  for (u32 rule = 0; rule < rules->num_rules; ++rule)
    all.push_back(facts_of(rules->rules_table + rule, needles[rule]));
  return all;
}

Verifier::Verifier(std::span<const Text> texts, const Externals& externals, bool has_modules)
    : rules_(compacted(Compiler(externals).compile(texts).get())), has_modules_(has_modules) {}

Outcome Verifier::run(View& view, std::span<const Stretch> stretches) const {
  YR_SCANNER* scanner = nullptr;
  check(yr_scanner_create(rules_.get(), &scanner));
  const std::shared_ptr<YR_SCANNER> owner(scanner, yr_scanner_destroy);
  Outcome outcome;
  yr_scanner_set_callback(scanner, note_message, &outcome);
  // Its guard against faults would replace the process's signal handlers.
  yr_scanner_set_flags(scanner, SCAN_FLAGS_NO_TRYCATCH | SCAN_FLAGS_REPORT_RULES_MATCHING);
  // Running out of time is the only way in which a scan can be stopped.
  const std::stop_callback on_stop(view.stop(), [&] { std::atomic_ref(scanner->timeout) = 1; });
  Blocks blocks(view, stretches, has_modules_);
  YR_MEMORY_BLOCK_ITERATOR iterator = blocks.iterator();
  const int error = yr_scanner_scan_mem_blocks(scanner, &iterator);
  if (view.stop().stop_requested()) throw Cancelled();
  if (blocks.failure) std::rethrow_exception(blocks.failure);
  check(error);
  return outcome;
}

}  // namespace signature::yara
}  // namespace wiremill
