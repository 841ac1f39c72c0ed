// Decides what it can of a condition from a file's size, a few of its bytes, and which strings are absent.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "signature/content.hpp"
#include "signature/yara/source.hpp"

namespace wiremill::signature::yara {

struct Value {
  /// `nothing` is false or undefined. Versions of libyara differ on which.
  enum class State : u8 { unknown, nothing, number };

  static Value of(i64 number) { return {.state = State::number, .number = number}; }
  static Value nothing() { return {.state = State::nothing}; }

  [[nodiscard]] bool may_hold() const { return state == State::unknown || number != 0; }
  [[nodiscard]] bool surely_holds() const { return number != 0; }

  State state = State::unknown;
  i64 number = 0;
};

/// What the words of a condition stand for.
struct Names {
  /// The rule's own, with their sigil.
  std::span<const std::string> strings;
  /// The earlier rules that have this name, or that start with it.
  std::function<std::vector<u32>(std::string_view name, bool is_prefix)> rules;
  std::function<Value(std::string_view name)> external;
};

struct Evidence {
  /// Null while no file is known.
  View* file;
  /// By the rule's strings.
  std::span<const u8> may_occur;
  /// By rule.
  std::span<const Value> rules;
};

class Condition {
 public:
  /// What it cannot read is unknown.
  Condition(std::span<const Token> tokens, const Names& names);

  [[nodiscard]] Value evaluate(const Evidence& evidence) const;

  enum class Kind : u8 {
    constant,
    file_size,
    read,
    rule,
    string,
    string_count,
    string_place,
    all,
    any,
    negation,
    enough_of,
    share_of,
    all_of,
    loop,
    add,
    subtract,
    multiply,
    divide,
    remainder,
    bit_and,
    bit_or,
    bit_xor,
    shift_left,
    shift_right,
    equal,
    unequal,
    less,
    less_or_equal,
    greater,
    greater_or_equal
  };

  struct Node {
    Kind kind = Kind::constant;
    /// Of a constant.
    Value value;
    /// A string, a rule, or the size of a read.
    u32 index = 0;
    bool is_signed = false;
    bool is_big_endian = false;
    std::vector<Node> operands;
  };

 private:
  Node root_;
};

}  // namespace wiremill::signature::yara
