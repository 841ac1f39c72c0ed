#include "signature/clamav/regex.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <chrono>

#include "signature/clamav/fields.hpp"

namespace wiremill::signature::clamav {
namespace {

std::string message_of(int code) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(code, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

template <class T>
std::unique_ptr<T, void (*)(T*)> owned(T* object, void (*free)(T*)) {
  if (object == nullptr) throw std::bad_alloc();
  return {object, free};
}

}  // namespace

Regex::Regex(std::string_view expression, std::string_view flags) {
  if (expression.empty()) throw FormatError("the regular expression is empty");
  u32 options = PCRE2_USE_OFFSET_LIMIT;
  for (const char flag : flags) {
    switch (flag) {
      case 'i': options |= PCRE2_CASELESS; break;
      case 's': options |= PCRE2_DOTALL; break;
      case 'm': options |= PCRE2_MULTILINE; break;
      case 'x': options |= PCRE2_EXTENDED; break;
      case 'A': options |= PCRE2_ANCHORED; break;
      case 'E': options |= PCRE2_DOLLAR_ENDONLY; break;
      case 'U': options |= PCRE2_UNGREEDY; break;
      case 'g': counts_all_ = true; break;
      case 'r': rolls_ = true; break;
      case 'e': stays_inside_ = true; break;
      default: throw FormatError(quoted({&flag, 1}) + " is not a flag of a regular expression");
    }
  }
  int error = 0;
  PCRE2_SIZE place = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression.data()), expression.size(), options,
                            &error, &place, nullptr),
              pcre2_code_free);
  if (!code_) throw FormatError("the regular expression is malformed: " + message_of(error));
  pcre2_pattern_info(code_.get(), PCRE2_INFO_ALLOPTIONS, &options);
  is_anchored_ = (options & PCRE2_ANCHORED) != 0;
}

u64 Regex::count(View& view, Range start, u64 enough) const {
  constexpr std::size_t least_stack_bytes = 32 << 10;
  constexpr std::size_t most_stack_bytes = 64 << 20;
  if (start.least >= view.size()) return 0;
  std::call_once(made_fast_, [&] { pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE); });
  thread_local const auto stack =
      owned(pcre2_jit_stack_create(least_stack_bytes, most_stack_bytes, nullptr), pcre2_jit_stack_free);
  const auto context = owned(pcre2_match_context_create(nullptr), pcre2_match_context_free);
  const auto match = owned(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  pcre2_jit_stack_assign(context.get(), nullptr, stack.get());

  const u64 slack = start.most - start.least;
  Bytes text = view.whole().subspan(start.least);
  if (stays_inside_ && slack != 0) text = text.first(smaller<u64>(slack, text.size()));
  const bool is_anchored = is_anchored_ || (slack == 0 && !rolls_);
  const u64 last_start = smaller<u64>(slack != 0 ? slack : unbounded, text.size());
  // PCRE2 limits the work for each start alone, and cannot be interrupted, so it gets a few starts at a time.
  constexpr u64 starts_at_once = 4096;
  constexpr u64 bytes_per_millisecond = 2000;
  const auto deadline = std::chrono::steady_clock::now() +
                        std::chrono::milliseconds(5000 + text.size() / bytes_per_millisecond);
  u64 found = 0;
  for (std::size_t at = 0; at < text.size() && at <= last_start && found < (counts_all_ ? enough : 1);) {
    if (view.stop().stop_requested()) throw Cancelled();
    if (std::chrono::steady_clock::now() > deadline) throw FormatError("a regular expression takes too long");
    const u64 limit = is_anchored ? at : smaller(at + starts_at_once, last_start);
    pcre2_set_offset_limit(context.get(), limit);
    const int result = pcre2_match(code_.get(), text.data(), text.size(), at, 0, match.get(), context.get());
    if (result >= 0) {
      ++found;
      at = larger(at + 1, pcre2_get_ovector_pointer(match.get())[1]);
    } else if (result == PCRE2_ERROR_NOMATCH) {
      at = is_anchored ? text.size() : limit + 1;
    } else {
      throw FormatError("a regular expression gave up: " + message_of(result));
    }
  }
  return found;
}

}  // namespace wiremill::signature::clamav
