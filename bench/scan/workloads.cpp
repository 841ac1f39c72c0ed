#include "workloads.hpp"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <random>
#include <unordered_set>

#include "core/decompress.hpp"

namespace wiremill::bench {
namespace {

using Random = std::mt19937_64;
using Words = std::vector<std::string_view>;

std::string random_bytes(Random& random, std::size_t size) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

std::string phrase(Random& random, const Words& words) {
  std::string text(words[random() % words.size()]);
  for (u64 more = 1 + random() % 3; more > 0; --more) text.append(" ").append(words[random() % words.size()]);
  return text;
}

std::string domain(Random& random, const Words& words) {
  constexpr std::array hosts{"", "", "", "", "www.", "cdn.", "mail.", "api."};
  constexpr std::array joints{"", "", "-", "."};
  constexpr std::array endings{".com", ".com", ".com",  ".com", ".net",   ".org",
                               ".ru",  ".de",  ".info", ".xyz", ".co.uk", ".io"};
  std::string name = hosts[random() % hosts.size()];
  name += words[random() % words.size()];
  if (random() % 4 != 0) name.append(joints[random() % joints.size()]).append(words[random() % words.size()]);
  if (random() % 5 == 0) name += std::to_string(random() % 1000);
  return name + endings[random() % endings.size()];
}

}  // namespace

Workloads::Workloads(const std::filesystem::path& prose) {
  const auto source = decompressed(open_path(prose, {}));
  std::vector<u8> block(1 << 20);
  while (const std::size_t count = source->read(block)) prose_.append(block.data(), block.data() + count);
  const auto is_letter = [](u8 byte) { return std::isalpha(byte) != 0; };
  for (auto begin = prose_.begin(), end = begin; begin != prose_.end();
       begin = std::find_if(end, prose_.end(), is_letter)) {
    end = std::find_if_not(begin, prose_.end(), is_letter);
    if (end - begin >= 3 && std::islower(static_cast<u8>(*begin)) != 0) words_.emplace_back(begin, end);
  }
}

PatternList Workloads::patterns(std::string_view kind, std::size_t count) const {
  Random random(count);
  std::unordered_set<std::string> seen;
  PatternList list;
  while (list.size() < count) {
    std::string pattern;
    if (kind.starts_with("random")) {
      pattern = random_bytes(random, kind == "random-32" ? 32 : 6 + random() % 45);
    } else {
      pattern = kind == "domains" ? domain(random, words_) : phrase(random, words_);
    }
    if (seen.insert(pattern).second) list.add(pattern);
  }
  return list;
}

void Workloads::fill_text(ThreadPool& pool, std::string_view kind, const PatternList& patterns,
                          std::span<char> text) const {
  constexpr std::size_t block_bytes = 64 << 10;
  pool.for_each(text.size() / block_bytes, [&](std::size_t block, unsigned) {
    char* const out = &text[block * block_bytes];
    if (kind.starts_with("random")) {
      for (std::size_t at = 0; at < block_bytes; at += sizeof(u64)) {
        const u64 seed = (block * block_bytes + at + 1) * 0x9e37'79b9'7f4a'7c15U;
        const u64 word = mix(seed, seed ^ 0xe703'7ed1'a0b4'28dbU);
        std::memcpy(out + at, &word, sizeof word);
      }
    } else {
      prose_.copy(out, block_bytes, block % (prose_.size() / block_bytes) * block_bytes);
    }
    const u64 choice = mix(block + 1, 0x9e37'79b9'7f4a'7c15U);
    std::ranges::copy(patterns.bytes(choice % patterns.size()), out + choice % (block_bytes / 2));
  });
}

}  // namespace wiremill::bench
