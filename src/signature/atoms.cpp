#include "signature/atoms.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>
#include <utility>

#include "core/prefetch.hpp"

namespace wiremill::signature {
namespace {

using scanning::all_but_case;

constexpr u32 max_atom_bytes = 24;
constexpr u32 max_guard_bytes = 64;
static_assert(max_atom_bytes <= scanning::head_bytes);

bool is_letter(u8 byte) { return (byte & all_but_case) >= 'A' && (byte & all_but_case) <= 'Z'; }

bool is_fixed(MaskedByte byte) {
  return byte.mask == 0xff || (byte.mask == all_but_case && is_letter(byte.value));
}

constexpr std::array<float, 256> usual_bits = [] {
  std::array<float, 256> bits{};
  bits.fill(7);
  for (char letter = 'a'; letter <= 'z'; ++letter) bits[letter] = 5;
  // The commonest prefixes, opcodes and operands of x86, and padding.
  for (const u8 byte : {0x01, 0x08, 0x0f, 0x10, 0x20, 0x24, 0x41, 0x44, 0x48, 0x4c, 0x83, 0x85, 0x89, 0x8b,
                        0x8d, 0x90, 0xc0, 0xcc, 0xe8})
    bits[byte] = 4;
  bits[0xff] = 3;
  bits[0] = 1.5;
  return bits;
}();

float bits_at(const Run& run, u32 at, u32 start) {
  const u8 value = run[at].value;
  const bool repeats =
      (at > start && run[at - 1].value == value) || (at > start + 1 && run[at - 2].value == value);
  return repeats ? usual_bits[value] / 8 : usual_bits[value];
}

}  // namespace

MaskedByte MaskedByte::in_any_case() const {
  if (mask != 0xff || !is_letter(value)) return *this;
  return {.value = static_cast<u8>(value & all_but_case), .mask = all_but_case};
}

MaskedByte MaskedByte::or_else(MaskedByte other) const {
  const auto shared = static_cast<u8>(mask & other.mask & ~(value ^ other.value));
  return {.value = static_cast<u8>(value & shared), .mask = shared};
}

Run widened(const Run& run) {
  Run wide;
  for (const MaskedByte byte : run) wide.insert(wide.end(), {byte, MaskedByte::exactly(0)});
  return wide;
}

Atom best_atom(const Run& run) {
  Atom best;
  Atom window;
  for (u32 at = 0, start = 0; at < run.size(); ++at) {
    if (!is_fixed(run[at])) {
      window = {.at = start = at + 1};
      continue;
    }
    window.bits += bits_at(run, at, start);
    if (window.size == max_atom_bytes) {
      window.bits -= bits_at(run, window.at++, start);
    } else {
      ++window.size;
    }
    if (window.bits > best.bits) best = window;
  }
  return best;
}

void AtomList::add(const Run& run, Atom atom) {
  for (const MaskedByte byte : std::span(run).subspan(atom.at, atom.size)) {
    const bool has_any_case = byte.mask != 0xff;
    bytes_ += static_cast<char>(has_any_case ? byte.value | ~all_but_case : byte.value);
    ignores_case_ = ignores_case_ || has_any_case;
  }
  ends_.push_back(bytes_.size());

  const auto size = static_cast<u32>(run.size());
  const u32 wanted_begin = atom.at - smaller(atom.at, (max_guard_bytes - atom.size) / 2);
  const u32 end = smaller(size, wanted_begin + max_guard_bytes);
  const u32 begin = end - smaller(end, max_guard_bytes);
  const std::size_t first_word = guards_.words.size();
  guards_.guards.push_back({.first_word = static_cast<u32>(first_word),
                            .words = static_cast<u16>(divide_up(end - begin, 8)),
                            .before = static_cast<u16>(atom.at - begin)});
  guards_.words.resize(first_word + guards_.guards.back().words);
  for (u32 at = 0; at < end - begin; ++at) {
    scanning::Guard::Word& word = guards_.words[first_word + at / 8];
    word.value |= u64{run[begin + at].value} << 8 * (at % 8);
    word.mask |= u64{run[begin + at].mask} << 8 * (at % 8);
  }
  hashes_.push_back(static_cast<u32>(std::hash<std::string_view>()(guard_bytes_of(this->size() - 1))));
}

void AtomList::append(std::span<AtomList* const> others) {
  std::size_t words = guards_.words.size();
  for (const AtomList* const other : others) words += other->guards_.words.size();
  guards_.words.reserve(words);
  for (AtomList* const list : others) {
    const AtomList other = std::move(*list);
    for (const std::size_t end : other.ends_) ends_.push_back(bytes_.size() + end);
    bytes_ += other.bytes_;
    hashes_.insert(hashes_.end(), other.hashes_.begin(), other.hashes_.end());
    for (const scanning::Guard& guard : other.guards_.guards)
      guards_.guards.emplace_back(guard).first_word += guards_.words.size();
    guards_.words.insert(guards_.words.end(), other.guards_.words.begin(), other.guards_.words.end());
    ignores_case_ = ignores_case_ || other.ignores_case_;
  }
}

std::string_view AtomList::bytes_of(u32 atom) const {
  return {bytes_.data() + (atom == 0 ? 0 : ends_[atom - 1]), bytes_.data() + ends_[atom]};
}

std::string_view AtomList::guard_bytes_of(u32 atom) const {
  const std::span words =
      std::span(guards_.words).subspan(guards_.guards[atom].first_word, guards_.guards[atom].words);
  return {reinterpret_cast<const char*>(words.data()), words.size_bytes()};
}

Filter AtomList::compile(ThreadPool& pool) && {
  constexpr u32 ahead = 16;
  Filter filter{.earlier_twins = std::vector<u32>(size())};
  if (ends_.empty()) return filter;
  const auto key_of = [&](u32 atom) {
    return std::tuple(guard_bytes_of(atom), guards_.guards[atom].before, bytes_of(atom));
  };
  // The standard hash table would take longer than all else here.
  struct Slot {
    u32 hash = 0;
    u32 pattern = Filter::none;
  };
  std::vector<Slot> slots(std::bit_ceil(2 * ends_.size()));
  const std::size_t mask = slots.size() - 1;
  PatternList patterns;
  std::vector<scanning::Guard> guards;
  for (u32 atom = 0; atom < size(); ++atom) {
    prefetch(slots[hashes_[smaller(atom + ahead, size() - 1)] & mask]);
    const auto is_other = [&](Slot slot) {
      return slot.pattern != Filter::none &&
             (slot.hash != hashes_[atom] || key_of(filter.last_atoms[slot.pattern]) != key_of(atom));
    };
    std::size_t at = hashes_[atom] & mask;
    while (is_other(slots[at])) at = (at + 1) & mask;
    if (slots[at].pattern == Filter::none) {
      slots[at] = {.hash = hashes_[atom], .pattern = static_cast<u32>(patterns.size())};
      patterns.add(bytes_of(atom));
      guards.push_back(guards_.guards[atom]);
      filter.last_atoms.push_back(Filter::none);
    }
    filter.earlier_twins[atom] = std::exchange(filter.last_atoms[slots[at].pattern], atom);
  }
  guards_.guards = std::move(guards);
  filter.automaton = std::make_unique<scanning::Automaton>(pool, std::move(patterns), ignores_case_, guards_);
  return filter;
}

}  // namespace wiremill::signature
