#include "quantile/table/keys.hpp"

#include <cstring>

#include "core/text.hpp"
#include "quantile/ordering.hpp"
#include "quantile/series.hpp"

namespace wiremill::quantile {
namespace {

// Each cell starts with one of these words.
constexpr u64 fixed_cell = 0;
constexpr u64 text_cell = 1;
constexpr u64 null_cell = 2;

/// A word holds this many characters, and then their count, or one more if further words follow.
constexpr std::size_t word_characters = 7;

constexpr std::size_t most_words_of_text(std::size_t size) { return 2 + size / word_characters; }

u64 load_big_endian(const void* bytes, std::size_t size) {
  u64 word = 0;
  if (size != 0) std::memcpy(&word, bytes, size);
  return __builtin_bswap64(word);
}

u64* write_text(std::string_view text, u64* out) {
  const bool may_be_number = !text.empty() && text[0] <= '9' && (text[0] != '0' || text.size() == 1);
  if (const auto number = may_be_number ? parse_unsigned(text) : std::nullopt) {
    *out++ = fixed_cell;
    *out++ = *number;
    return out;
  }
  *out++ = text_cell;
  for (; text.size() > word_characters; text.remove_prefix(word_characters))
    *out++ = load_big_endian(text.data(), word_characters) | (word_characters + 1);
  *out++ = load_big_endian(text.data(), text.size()) | text.size();
  return out;
}

template <class Stored>
using Wide = std::conditional_t<std::is_floating_point_v<Stored>, double,
                                std::conditional_t<std::is_signed_v<Stored>, i64, u64>>;

Type stored_type(Type type) {
  if (type == Type::label) return Type::uint8;
  return is_time(type) ? Type::int64 : type;
}

/// Calls `use` with a function that writes the words of a row's cell, which is not null, and returns their
/// end.
template <class Use>
void with_cell_writer(const Field& field, const Column& column, const Use& use) {
  if (field.type == Type::text)
    return use([&](std::size_t row, u64* out) { return write_text(column.text_at(row), out); });
  if (field.type == Type::address) {
    return use([&](std::size_t row, u64* out) {
      *out++ = fixed_cell;
      for (const std::size_t half : {0, 8}) *out++ = load_big_endian(&column.at<AddressBytes>(row)[half], 8);
      return out;
    });
  }
  visit_number(stored_type(field.type), [&]<class Stored>(Stored) {
    use([&](std::size_t row, u64* out) {
      using Limits = std::numeric_limits<Wide<Stored>>;
      const auto value =
          static_cast<Wide<Stored>>(column.at<Stored>(row));  // NOLINT(bugprone-signed-char-misuse)
      *out++ = fixed_cell;
      *out++ = key_of(is_nan(value) ? Limits::quiet_NaN() : value);
      return out;
    });
  });
}

u64 take_word(KeyWords& key) { return std::exchange(key, key.subspan(1))[0]; }

void append_big_endian(u64 word, std::size_t size, std::string& bytes) {
  word = __builtin_bswap64(word);
  bytes.append(reinterpret_cast<const char*>(&word), size);
}

}  // namespace

void append_text_key(std::string_view text, std::vector<u64>& words) {
  const std::size_t before = words.size();
  words.resize(before + most_words_of_text(text.size()));
  words.resize(write_text(text, &words[before]) - words.data());
}

void RowKeys::make(const Table& table, std::span<const std::size_t> columns, std::size_t first,
                   std::size_t rows, std::span<const i64> panes) {
  constexpr std::size_t most_fixed_words = 3;
  ends_.assign(rows, 1);
  for (const std::size_t index : columns) {
    const Column& column = table.column(index);
    const bool is_text = table.schema()[index].type == Type::text;
    for (std::size_t row = 0; row < rows; ++row)
      ends_[row] += is_text ? most_words_of_text(column.text_at(first + row).size()) : most_fixed_words;
  }
  starts_.resize(rows);
  std::size_t total = 0;
  for (std::size_t row = 0; row < rows; ++row) starts_[row] = std::exchange(total, total + ends_[row]);
  words_.resize(larger(words_.size(), total + 1));
  ends_ = starts_;

  for (std::size_t row = 0; row < panes.size(); ++row) words_[ends_[row]++] = word_of_pane(panes[row]);
  for (const std::size_t index : columns) {
    const Column column = table.column(index);
    with_cell_writer(table.schema()[index], column, [&](const auto& write) {
      u64* const words = words_.data();
      for (std::size_t row = 0; row < rows; ++row) {
        u64* const out = words + ends_[row];
        *out = null_cell;
        ends_[row] = (column.has_value(first + row) ? write(first + row, out) : out + 1) - words;
      }
    });
  }
}

bool take_key_cell(KeyWords& key, const Field& field, std::string& bytes) {
  bytes.clear();
  const u64 kind = take_word(key);
  if (kind == null_cell) return false;
  if (kind == text_cell) {
    for (u64 size = word_characters + 1; size > word_characters;) {
      const u64 word = take_word(key);
      size = word & 0xff;
      append_big_endian(word, smaller(size, word_characters), bytes);
    }
  } else if (field.type == Type::text) {
    bytes = std::to_string(take_word(key));
  } else if (field.type == Type::address) {
    for (int half = 0; half < 2; ++half) append_big_endian(take_word(key), sizeof(u64), bytes);
  } else {
    visit_number(stored_type(field.type), [&]<class Stored>(Stored) {
      const auto value = static_cast<Stored>(value_of<Wide<Stored>>(take_word(key)));
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    });
  }
  return true;
}

u32 KeyTable::insert(Slot& slot, KeyWords key, u64 hash) {
  const u32 number = size();
  slot = {.tag = tag_of(hash), .number = number};
  for (const u64 word : key) words_.push_back(word);
  starts_.push_back(words_.size());
  hashes_.push_back(hash);
  if (2 * hashes_.size() <= slots_.size()) return number;

  slots_.assign(4 * slots_.size(), {});
  for (u32 each = 0; each <= number; ++each) {
    std::size_t at = hashes_[each];
    while (slots_[at & (slots_.size() - 1)].number != vacant) ++at;
    slots_[at & (slots_.size() - 1)] = {.tag = tag_of(hashes_[each]), .number = each};
  }
  return number;
}

}  // namespace wiremill::quantile
