#include "signature/yara/condition.hpp"

#include <algorithm>

namespace wiremill::signature::yara {
namespace {

using Kind = Condition::Kind;
using Node = Condition::Node;
using State = Value::State;

Value truth(bool holds) { return holds ? Value::of(1) : Value::nothing(); }
Value unless(bool is_impossible) { return is_impossible ? Value::nothing() : Value{}; }

/// Where C's result is not defined, libyara's is not known.
Value compute(Kind kind, i64 left, i64 right) {
  const auto wrapped = [](u64 result) { return Value::of(static_cast<i64>(result)); };
  const bool can_divide = right != 0 && right != -1;
  const bool can_shift = right >= 0 && right < 64;
  switch (kind) {
    case Kind::add: return wrapped(static_cast<u64>(left) + right);
    case Kind::subtract: return wrapped(static_cast<u64>(left) - right);
    case Kind::multiply: return wrapped(static_cast<u64>(left) * right);
    case Kind::divide: return can_divide ? Value::of(left / right) : Value{};
    case Kind::remainder: return can_divide ? Value::of(left % right) : Value{};
    case Kind::bit_and: return Value::of(left & right);
    case Kind::bit_or: return Value::of(left | right);
    case Kind::bit_xor: return Value::of(left ^ right);
    case Kind::shift_left: return can_shift ? Value::of(left << right) : Value{};
    case Kind::shift_right: return can_shift ? Value::of(left >> right) : Value{};
    case Kind::equal: return truth(left == right);
    case Kind::unequal: return truth(left != right);
    case Kind::less: return truth(left < right);
    case Kind::less_or_equal: return truth(left <= right);
    case Kind::greater: return truth(left > right);
    default: return truth(left >= right);
  }
}

Value read(const Node& node, Value at, View* file) {
  if (at.state != State::number || file == nullptr) return unless(at.state == State::nothing);
  const Bytes bytes = at.number < 0 ? Bytes() : file->get(at.number, node.index);
  if (bytes.size() != node.index) return Value::nothing();
  const auto number = static_cast<i64>(number_in(bytes, 0, bytes.size(), node.is_big_endian));
  const i64 sign = node.is_signed ? i64{1} << (8 * node.index - 1) : 0;
  return Value::of((number ^ sign) - sign);
}

// NOLINTBEGIN(misc-no-recursion): the parser limits the depth.
Value evaluate(const Node& node, const Evidence& evidence);

/// `decisive` is what one operand decides alone: false for "and", true for "or".
Value join(const Node& node, bool decisive, const Evidence& evidence) {
  bool is_known = true;
  for (const Node& operand : node.operands) {
    const Value value = evaluate(operand, evidence);
    if (decisive ? value.surely_holds() : !value.may_hold()) return truth(decisive);
    is_known = is_known && value.state != State::unknown;
  }
  return is_known ? truth(!decisive) : Value{};
}

Value count(const Node& node, const Evidence& evidence) {
  const std::span<const Node> members = std::span(node.operands).subspan(1);
  const i64 possible = std::ranges::count_if(
      members, [&](const Node& member) { return evaluate(member, evidence).may_hold(); });
  if (node.kind == Kind::all_of) return unless(possible < std::ssize(members));
  const i64 needed = evaluate(node.operands.front(), evidence).number;
  if (node.kind == Kind::loop) return unless(needed > 0 && possible == 0);
  if (node.kind == Kind::share_of)
    return unless(needed > 0 && needed <= 100 && 100 * possible < needed * std::ssize(members));
  return unless(possible < needed);
}

Value evaluate(const Node& node, const Evidence& evidence) {
  switch (node.kind) {
    case Kind::constant: return node.value;
    case Kind::file_size:
      return evidence.file != nullptr ? Value::of(static_cast<i64>(evidence.file->size())) : Value{};
    case Kind::read: return read(node, evaluate(node.operands.front(), evidence), evidence.file);
    case Kind::rule: return evidence.rules[node.index];
    case Kind::string:
    case Kind::string_place: return unless(evidence.may_occur[node.index] == 0);
    case Kind::string_count: return evidence.may_occur[node.index] == 0 ? Value::of(0) : Value{};
    case Kind::all:
    case Kind::any: return join(node, node.kind == Kind::any, evidence);
    case Kind::negation: return unless(evaluate(node.operands.front(), evidence).surely_holds());
    case Kind::enough_of:
    case Kind::share_of:
    case Kind::all_of:
    case Kind::loop: return count(node, evidence);
    default: break;
  }
  const Value left = evaluate(node.operands.front(), evidence);
  const Value right = evaluate(node.operands.back(), evidence);
  if (left.state == State::number && right.state == State::number)
    return compute(node.kind, left.number, right.number);
  // As an operand of these, `nothing` can only be undefined, and so is the result.
  return unless(left.state == State::nothing || right.state == State::nothing);
}
// NOLINTEND(misc-no-recursion)

}  // namespace

Value Condition::evaluate(const Evidence& evidence) const { return yara::evaluate(root_, evidence); }

}  // namespace wiremill::signature::yara
