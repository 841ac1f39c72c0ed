#include "core/record_reader.hpp"

#include "wiremill/error.hpp"

namespace wiremill {
namespace {

/// NUL does not count.
bool is_ascii(std::string_view text) {
  // Without an early exit, the compiler uses vector instructions.
  u8 odd = 0;
  for (const char character : text) odd |= static_cast<i8>(character) <= 0 ? 1 : 0;
  return odd == 0;
}

}  // namespace

bool RecordReader::skim() {
  cells_.clear();
  const std::optional<std::size_t> end = position_ < text_.size() ? split(cells_) : std::nullopt;
  position_ = end.value_or(position_);
  return end.has_value();
}

bool RecordReader::read() {
  const std::size_t start = position_;
  if (skim() && position_ - start <= max_text_record_bytes) {
    if (position_ > ascii_end_) require_utf8(start, position_);
    return true;
  }
  const std::size_t left = text_.size() - start;
  if (left == 0 || (!is_all_ && left < max_text_record_bytes)) return false;
  require_utf8(start, start + smaller(text_.substr(start).find('\n'), smaller(left, max_text_record_bytes)));
  throw FormatError("a quote is not closed, or the row is longer than 1 MiB");
}

void RecordReader::require_utf8(std::size_t start, std::size_t end) {
  constexpr std::size_t look_ahead = 512;
  if (const std::string_view ahead = text_.substr(start, end - start + look_ahead); is_ascii(ahead)) {
    ascii_end_ = start + ahead.size();
    return;
  }
  const std::string_view record = text_.substr(start, end - start);
  if (!is_ascii(record) && (!is_utf8(record) || record.find('\0') != std::string_view::npos))
    throw FormatError("this is not UTF-8 text; save the table as CSV in UTF-8");
}

}  // namespace wiremill
