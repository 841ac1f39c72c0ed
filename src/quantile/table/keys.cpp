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

constexpr u64 first_bytes(std::size_t count) { return ~(~u64{0} >> 4 * count >> 4 * count); }

/// Up to 8 bytes. A copy of a fixed size needs no call, so it may read on as far as `limit`.
u64 load_big_endian(const void* bytes, std::size_t size, const void* limit) {
  u64 word = 0;
  if (static_cast<const char*>(limit) - static_cast<const char*>(bytes) >= 8) {
    std::memcpy(&word, bytes, 8);
  } else if (size != 0) {
    std::memcpy(&word, bytes, size);
  }
  return __builtin_bswap64(word) & first_bytes(size);
}

u64* write_text(std::string_view text, const char* limit, u64* out) {
  const auto word_of = [&](std::string_view rest) {
    return load_big_endian(rest.data(), smaller(rest.size(), word_characters), limit) |
           smaller(rest.size(), word_characters + 1);
  };
  // Every digit has the bits of '0', which the dots of an address and most letters lack.
  const u64 digit_bits = 0x3030'3030'3030'3030 & first_bytes(smaller(text.size(), word_characters));
  const bool may_be_number =
      (word_of(text) & digit_bits) == digit_bits && (!text.starts_with('0') || text.size() == 1);
  if (const auto number = may_be_number ? parse_unsigned(text) : std::nullopt) {
    *out++ = fixed_cell;
    *out++ = *number;
    return out;
  }
  *out++ = text_cell;
  for (; text.size() > word_characters; text.remove_prefix(word_characters)) *out++ = word_of(text);
  *out++ = word_of(text);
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
void with_cell_writer(const Field& field, const Column& column, std::size_t rows, const Use& use) {
  if (field.type == Type::text) {
    const char* const limit = static_cast<const char*>(column.values) + column.offsets[rows];
    return use([&](std::size_t row, u64* out) { return write_text(column.text_at(row), limit, out); });
  }
  if (field.type == Type::address) {
    return use([&](std::size_t row, u64* out) {
      *out++ = fixed_cell;
      const u8* const bytes = column.at<AddressBytes>(row).data();
      for (const std::size_t half : {0, 8}) *out++ = load_big_endian(bytes + half, 8, bytes + 16);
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
  words.resize(write_text(text, text.end(), &words[before]) - words.data());
}

void append_null_key(std::vector<u64>& words) { words.push_back(null_cell); }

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
    with_cell_writer(table.schema()[index], column, table.rows(), [&](const auto& write) {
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

void KeyTable::clear() {
  slots_.assign(std::bit_ceil(4 * hashes_.size() + 16) / 2, {});
  words_.resize(1);
  records_.clear();
  hashes_.clear();
}

u32 KeyTable::insert(Slot& slot, KeyWords key, u64 hash) {
  if (words_.size() + key.size() >= UINT32_MAX)
    throw UsageError("the keys of the groups are too many or too long");
  const u32 number = size();
  slot = {.tag = tag_of(hash), .record = static_cast<u32>(words_.size())};
  records_.push_back(slot.record);
  hashes_.push_back(hash);
  words_.push_back(u64{number} << 32 | key.size());
  for (const u64 word : key) words_.push_back(word);
  if (2 * hashes_.size() <= slots_.size()) return number;

  slots_.assign(4 * slots_.size(), {});
  for (u32 each = 0; each <= number; ++each) {
    std::size_t at = hashes_[each];
    while (slots_[at & (slots_.size() - 1)].record != 0) ++at;
    slots_[at & (slots_.size() - 1)] = {.tag = tag_of(hashes_[each]), .record = records_[each]};
  }
  return number;
}

}  // namespace wiremill::quantile
