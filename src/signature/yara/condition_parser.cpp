#include <algorithm>
#include <array>
#include <charconv>

#include "signature/yara/condition.hpp"

namespace wiremill::signature::yara {
namespace {

using Kind = Condition::Kind;
using Node = Condition::Node;

struct Unreadable : std::exception {};

struct Operator {
  Token token;
  Kind kind;
  int level;
};

constexpr std::array<Operator, 16> operators{{
    {.token = "==", .kind = Kind::equal, .level = 0},
    {.token = "!=", .kind = Kind::unequal, .level = 0},
    {.token = "<", .kind = Kind::less, .level = 0},
    {.token = "<=", .kind = Kind::less_or_equal, .level = 0},
    {.token = ">", .kind = Kind::greater, .level = 0},
    {.token = ">=", .kind = Kind::greater_or_equal, .level = 0},
    {.token = "|", .kind = Kind::bit_or, .level = 1},
    {.token = "^", .kind = Kind::bit_xor, .level = 2},
    {.token = "&", .kind = Kind::bit_and, .level = 3},
    {.token = "<<", .kind = Kind::shift_left, .level = 4},
    {.token = ">>", .kind = Kind::shift_right, .level = 4},
    {.token = "+", .kind = Kind::add, .level = 5},
    {.token = "-", .kind = Kind::subtract, .level = 5},
    {.token = "*", .kind = Kind::multiply, .level = 6},
    {.token = "\\", .kind = Kind::divide, .level = 6},
    {.token = "%", .kind = Kind::remainder, .level = 6},
}};
constexpr int arithmetic_level = 1;

constexpr std::array<Token, 8> text_operators{"matches",     "contains", "icontains", "startswith",
                                              "istartswith", "endswith", "iendswith", "iequals"};

Node constant(i64 number) { return {.value = Value::of(number)}; }

template <class... Operands>
Node node_of(Kind kind, Operands... operands) {
  Node node{.kind = kind};
  (node.operands.push_back(std::move(operands)), ...);
  return node;
}

/// Unknown for a fraction.
Node number_of(Token token) {
  const int base = token.starts_with("0x") ? 16 : 10;
  if (token.starts_with("0o")) return {};
  i64 number = 0;
  const auto [end, error] = std::from_chars(token.begin() + (base == 16 ? 2 : 0), token.end(), number, base);
  const Token unit(end, token.end());
  if (error != std::errc() || (!unit.empty() && unit != "KB" && unit != "MB")) return {};
  return constant(unit.empty() ? number : number << (unit == "KB" ? 10 : 20));
}

/// For a word such as "uint16be".
std::optional<Node> read_of(Token word) {
  Node node{.kind = Kind::read, .is_signed = !word.starts_with('u'), .is_big_endian = word.ends_with("be")};
  word = word.substr(node.is_signed ? 0 : 1,
                     word.size() - (node.is_signed ? 0 : 1) - (node.is_big_endian ? 2 : 0));
  for (const auto& [name, size] : {std::pair("int8", 1), {"int16", 2}, {"int32", 4}}) {
    if (word == name) node.index = size;
  }
  return node.index != 0 ? std::optional(std::move(node)) : std::nullopt;
}

// NOLINTBEGIN(misc-no-recursion): Deeper limits the depth.
bool is_zero_or_one(const Node& node) {
  if (node.kind == Kind::any) return std::ranges::all_of(node.operands, is_zero_or_one);
  return node.kind == Kind::string || node.kind == Kind::all || node.kind == Kind::negation ||
         node.kind >= Kind::equal;
}

class Parser {
 public:
  Parser(std::span<const Token> tokens, const Names& names) : tokens_(tokens), names_(names) {}

  Node whole() {
    Node node = expression();
    if (at_ != tokens_.size()) throw Unreadable();
    return node;
  }

 private:
  class Deeper {
   public:
    explicit Deeper(int& depth) : depth_(depth), before_(depth) { again(); }
    Deeper(const Deeper&) = delete;
    Deeper& operator=(const Deeper&) = delete;
    ~Deeper() { depth_ = before_; }

    void again() {
      constexpr int most_depth = 256;
      if (++depth_ > most_depth) throw Unreadable();
    }

   private:
    int& depth_;
    int before_;
  };

  [[nodiscard]] Token peek(std::size_t ahead = 0) const {
    return at_ + ahead < tokens_.size() ? tokens_[at_ + ahead] : "";
  }

  Token take() {
    // A loop's body is read again for each string.
    constexpr std::size_t most_steps = 1 << 18;
    if (at_ == tokens_.size() || ++steps_ > most_steps) throw Unreadable();
    return tokens_[at_++];
  }

  bool take(Token wanted) { return peek() == wanted && take() == wanted; }

  void expect(Token wanted) {
    if (!take(wanted)) throw Unreadable();
  }

  void skip_brackets() {
    int open = 0;
    do {
      const Token token = take();
      open += static_cast<int>(token == "(" || token == "[") - static_cast<int>(token == ")" || token == "]");
    } while (open > 0);
  }

  Node joined(Token joint, Kind kind, Node (Parser::*operand)()) {
    Node node = node_of(kind, (this->*operand)());
    while (take(joint)) node.operands.push_back((this->*operand)());
    return node.operands.size() == 1 ? std::move(node.operands.front()) : std::move(node);
  }

  Node expression() { return joined("or", Kind::any, &Parser::conjunction); }
  Node conjunction() { return joined("and", Kind::all, &Parser::test); }

  Node test() {
    const Deeper deeper(depth_);
    if (take("not")) return node_of(Kind::negation, test());
    if (take("defined")) {
      test();
      return {};
    }
    if (take("for")) return loop();
    if (peek().starts_with('$')) {
      Node string = string_of(Kind::string, take());
      skip_place();
      return string;
    }
    const bool is_quantifier = peek() == "all" || peek() == "any" || peek() == "none";
    Node node = is_quantifier ? Node{} : operation(0);
    if (std::ranges::count(text_operators, peek()) != 0) {
      take();
      operation(arithmetic_level);
      return {};
    }
    if (!is_quantifier && peek() != "of" && peek() != "%") return node;
    node =
        is_quantifier ? quantifier() : node_of(take("%") ? Kind::share_of : Kind::enough_of, std::move(node));
    expect("of");
    std::ranges::move(members(), std::back_inserter(node.operands));
    skip_place();
    return node;
  }

  /// A string that must be at some place must at least occur.
  void skip_place() {
    if (take("at")) {
      operation(arithmetic_level);
    } else if (take("in")) {
      skip_brackets();
    }
  }

  /// Its first operand is how many are needed.
  Node quantifier() {
    if (take("all")) return node_of(Kind::all_of, Node{});
    if (take("any")) return node_of(Kind::enough_of, constant(1));
    return node_of(Kind::enough_of, take("none") ? Node{} : operation(arithmetic_level));
  }

  std::vector<Node> members() {
    std::vector<Node> all;
    const auto add_strings = [&](Token name) {
      for (u32 index = 0; index < names_.strings.size(); ++index) {
        const std::string& own = names_.strings[index];
        if (name.ends_with('*') ? own.starts_with(name.substr(0, name.size() - 1)) : own == name)
          all.push_back({.kind = Kind::string, .index = index});
      }
    };
    if (take("them")) {
      add_strings("$*");
      return all;
    }
    expect("(");
    do {
      if (const Token name = take(); name.starts_with('$')) {
        add_strings(name);
      } else {
        for (const u32 rule : names_.rules(name, take("*")))
          all.push_back({.kind = Kind::rule, .index = rule});
      }
    } while (take(","));
    expect(")");
    return all;
  }

  Node body() {
    expect(":");
    expect("(");
    Node node = expression();
    expect(")");
    return node;
  }

  Node loop() {
    Node node = quantifier();
    if (take("of")) {
      const std::vector<Node> strings = members();
      const std::optional<u32> outer = own_string_;
      for (const std::size_t start = at_; const Node& string : strings) {
        at_ = start;
        own_string_ = string.index;
        node.operands.push_back(body());
      }
      own_string_ = outer;
      if (std::all_of(node.operands.begin() + 1, node.operands.end(), is_zero_or_one)) return node;
      // libyara adds up what the body gives, so one string may count for many.
      if (node.kind == Kind::all_of) node.operands.front() = constant(1);
      node.kind = Kind::loop;
      return node;
    }
    const std::size_t outer = variables_.size();
    do {
      variables_.push_back(take());
    } while (take(","));
    expect("in");
    while (peek() != ":") skip_brackets();
    node.operands.push_back(body());
    variables_.resize(outer);
    // "all" holds for no items at all in some versions.
    return node.kind == Kind::enough_of ? Node{.kind = Kind::loop, .operands = std::move(node.operands)}
                                        : Node{};
  }

  Node operation(int level) {
    Deeper deeper(depth_);
    Node left = operand();
    while (true) {
      const auto* const found = std::ranges::find(operators, peek(), &Operator::token);
      if (found == operators.end() || found->level < level || peek(1) == "of") return left;
      take();
      deeper.again();
      Node right = operation(found->level + 1);
      left = node_of(found->kind, std::move(left), std::move(right));
    }
  }

  Node operand() {
    const Deeper deeper(depth_);
    const Token token = take();
    if (token == "(") {
      Node inside = expression();
      expect(")");
      return inside;
    }
    if (token == "-") return node_of(Kind::subtract, constant(0), operand());
    if (token == "~") return node_of(Kind::bit_xor, constant(-1), operand());
    if (token.starts_with('#')) {
      const bool is_in_range = peek() == "in";
      if (is_in_range) skip_place();
      return is_in_range ? Node{} : string_of(Kind::string_count, token);
    }
    if (token.starts_with('@') || token.starts_with('!')) {
      if (peek() == "[") skip_brackets();
      return string_of(Kind::string_place, token);
    }
    if (token.starts_with('"') || token.starts_with('/')) return {};
    if (token.front() >= '0' && token.front() <= '9') return number_of(token);
    if (!is_word(token)) throw Unreadable();
    return word(token);
  }

  Node word(Token name) {
    if (name == "true" || name == "false") return constant(name == "true" ? 1 : 0);
    if (name == "filesize") return {.kind = Kind::file_size};
    if (std::optional<Node> read = read_of(name)) {
      read->operands.push_back(operand());
      return std::move(*read);
    }
    const std::size_t start = at_;
    while (peek() == "." || peek() == "[" || peek() == "(") {
      take(".");
      skip_brackets();
    }
    if (at_ != start || std::ranges::count(variables_, name) != 0) return {};
    const std::vector<u32> rules = names_.rules(name, false);
    return rules.empty() ? Node{.value = names_.external(name)}
                         : Node{.kind = Kind::rule, .index = rules.front()};
  }

  [[nodiscard]] Node string_of(Kind kind, Token token) const {
    if (token.size() == 1 && own_string_) return {.kind = kind, .index = *own_string_};
    const auto found = std::ranges::find(names_.strings, token.substr(1),
                                         [](const std::string& name) { return Token(name).substr(1); });
    if (token.size() == 1 || found == names_.strings.end()) throw Unreadable();
    return {.kind = kind, .index = static_cast<u32>(found - names_.strings.begin())};
  }

  std::span<const Token> tokens_;
  const Names& names_;
  std::size_t at_ = 0;
  std::size_t steps_ = 0;
  int depth_ = 0;
  /// What a bare sigil stands for.
  std::optional<u32> own_string_;
  std::vector<Token> variables_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

Condition::Condition(std::span<const Token> tokens, const Names& names) {
  try {
    root_ = Parser(tokens, names).whole();
  } catch (const Unreadable&) {
    root_ = {};
  }
}

}  // namespace wiremill::signature::yara
