#include "signature/clamav/verdict.hpp"

#include <algorithm>
#include <utility>

#include "signature/clamav/search.hpp"

namespace wiremill::signature::clamav {
namespace {

bool lies_as_required(const Body& body, const Subject& subject) {
  const Subject* around = subject.parent.get();
  if (body.is_outermost && around != nullptr) return false;
  for (const std::optional<Packing> packing : body.containers) {
    if (around == nullptr || packing.value_or(around->packing) != around->packing) return false;
    around = around->parent.get();
  }
  return true;
}

bool has_attributes(const Body& body, TypedFile& file) {
  if (!body.file_size.holds(file.trial.view.size()) || !lies_as_required(body, file.trial.subject))
    return false;
  if (body.target != Target::any && body.target != file.target()) return false;
  if (!body.entry_point && !body.sections) return true;
  const Program* const program = file.program();
  return program != nullptr && (!body.entry_point || body.entry_point->holds(program->entry_point)) &&
         (!body.sections || body.sections->holds(program->sections.size()));
}

bool passes(const NumberTest& test, u64 match, View& view) {
  const i64 at = static_cast<i64>(match) + test.distance;
  const Bytes bytes = at < 0 ? Bytes() : view.get(at, test.bytes);
  if (bytes.size() != test.bytes) return false;
  const u64 value = number_in(bytes, 0, bytes.size(), test.is_big_endian);
  return std::ranges::all_of(test.tests, [number = static_cast<i64>(value)](std::pair<char, i64> comparison) {
    const auto [sign, bound] = comparison;
    return (sign == '<' && number < bound) || (sign == '>' && number > bound) ||
           (sign == '=' && number == bound);
  });
}

class Evaluation {
 public:
  Evaluation(const Body& body, std::span<const AtomHits> hits, u32 first_atom, TypedFile& file)
      : body_(body), hits_(hits), file_(file), enough_(body.formula.enough()) {
    for (std::size_t index = 0; index < body.subsignatures.size(); ++index) {
      const Subsignature& subsignature = body.subsignatures[index];
      first_atoms_[index] = first_atom;
      for (const Pattern& pattern : subsignature.forms()) {
        with_atoms_ |= Members{pattern.atoms != 0} << index;
        with_hits_ |= Members{has_every_atom(pattern, hits, first_atom)} << index;
        first_atom += pattern.atoms;
      }
      lasts_[index] = counts_[index] = 0;
      if (const auto* const regex = std::get_if<TriggeredRegex>(&subsignature.test))
        enough_ = larger(enough_, regex->trigger.enough());
      if (std::holds_alternative<NumberTest>(subsignature.test)) enough_ = unbounded;
    }
  }

  /// Those with atoms go first, since the others may have to read the whole file.
  bool run() {
    Members possible = body_.possible(with_hits_);
    if (!body_.formula.may_hold(possible) || !has_attributes(body_, file_)) return false;
    for (const Members turn : {with_atoms_, ~with_atoms_}) {
      for (std::size_t index = 0; index < body_.subsignatures.size(); ++index) {
        if (((possible & turn) >> index & 1) == 0) continue;
        counts_[index] = count(index);
        if (counts_[index] != 0) continue;
        possible &= ~(Members{1} << index);
        if (!body_.formula.may_hold(possible)) return false;
      }
    }
    return body_.formula.holds(counts_);
  }

 private:
  u64 count(std::size_t index) {
    const auto& [offset, test] = body_.subsignatures[index];
    View& view = file_.trial.view;
    const std::optional<Range> start =
        offset.resolve(view.size(), offset.needs_program() ? file_.program() : nullptr);
    if (!start) return 0;
    if (const auto* const regex = std::get_if<TriggeredRegex>(&test))
      return regex->trigger.holds(counts_) ? regex->regex->count(view, *start, enough_) : 0;
    if (const auto* const number = std::get_if<NumberTest>(&test))
      return counts_[number->subsignature] != 0 && passes(*number, lasts_[number->subsignature], view) ? 1
                                                                                                       : 0;
    u64 total = 0;
    for (u32 atom = first_atoms_[index]; const Pattern& pattern : std::get<Forms>(test)) {
      const Occurrences found = search(pattern, *start, hits_, atom, enough_, view);
      atom += pattern.atoms;
      total += found.count;
      lasts_[index] = larger(lasts_[index], found.last);
    }
    return total;
  }

  const Body& body_;
  std::span<const AtomHits> hits_;
  TypedFile& file_;
  u64 enough_;
  Members with_atoms_ = 0;
  Members with_hits_ = 0;
  // Set only as far as there are subsignatures: clearing them would cost more than most evaluations.
  std::array<u32, max_subsignatures> first_atoms_;
  std::array<u64, max_subsignatures> lasts_;
  Counts counts_;
};

}  // namespace

Target TypedFile::target() {
  if (!target_) target_ = target_of(trial.view.head());
  return *target_;
}

const Program* TypedFile::program() {
  if (!has_read_program_) program_ = read_program(trial.view);
  has_read_program_ = true;
  return program_ ? &*program_ : nullptr;
}

bool holds(const Body& body, std::span<const AtomHits> hits, u32 first_atom, TypedFile& file) {
  return Evaluation(body, hits, first_atom, file).run();
}

}  // namespace wiremill::signature::clamav
