#include "core/json_lines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "wiremill/error.hpp"

namespace wiremill {
namespace {

using Json = nlohmann::json;

/// The members of one object. Its memory serves line after line.
class FlatObject final : public Json::json_sax_t {
 public:
  struct Member {
    std::string key;
    std::string value;
    bool is_structured = false;
  };

  /// Returns whether the line is an object, or blank.
  bool parse(std::string_view line) {
    count_ = depth_ = 0;
    return trimmed(line).empty() || Json::sax_parse(line, this);
  }

  [[nodiscard]] std::span<const Member> members() const { return std::span(members_).first(count_); }

  bool null() override { return string_value(""); }
  bool boolean(bool value) override { return string_value(value ? "true" : "false"); }
  bool number_integer(i64 value) override { return string_value(fmt::format_int(value).c_str()); }
  bool number_unsigned(u64 value) override { return string_value(fmt::format_int(value).c_str()); }
  bool number_float(double value, const std::string& written) override {
    // An exponent is spelled out, since in a time it would look like digits that a spreadsheet lost.
    const bool has_exponent = std::ranges::any_of(written, [](char c) { return c == 'e' || c == 'E'; });
    return has_exponent ? string_value(Json(value).dump()) : string_value(written);
  }
  bool string(std::string& value) override { return string_value(value); }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return depth_ != 0 && enter(); }
  bool end_object() override { return depth_-- != 0; }
  bool end_array() override { return end_object(); }
  bool parse_error(std::size_t /*place*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

  bool key(std::string& name) override {
    if (depth_ != 1) return true;
    if (count_ == members_.size()) members_.emplace_back();
    members_[count_].key = name;
    members_[count_++].is_structured = false;
    return true;
  }

 private:
  bool string_value(std::string_view value) {
    if (depth_ == 1) members_[count_ - 1].value = value;
    return depth_ != 0;
  }

  bool enter() {
    if (depth_++ == 1) members_[count_ - 1].is_structured = true;
    return true;
  }

  std::vector<Member> members_;
  std::size_t count_ = 0;
  std::size_t depth_ = 0;
};

/// Empty if the line is not all there.
std::string_view first_line(std::string_view text, bool is_all) {
  const std::size_t last = text.find('\n');
  if (last != std::string_view::npos) return text.substr(0, last + 1);
  return is_all ? text : std::string_view();
}

/// Lines tend to have their keys in one order, so `expected` is tried first. Returns the size if there is
/// none.
std::size_t place_of(const std::vector<JsonKey>& keys, const std::string& key, std::size_t expected) {
  if (expected < keys.size() && keys[expected].name == key) return expected;
  return std::ranges::find(keys, key, &JsonKey::name) - keys.begin();
}

class JsonReader final : public RecordReader {
 public:
  JsonReader(std::string_view text, bool is_all, const std::vector<JsonKey>& keys, std::string_view origin,
             bool skips_other_keys)
      : RecordReader(text, is_all), keys_(keys), origin_(origin), skips_other_keys_(skips_other_keys) {}

 private:
  std::optional<std::size_t> split(std::vector<std::string_view>& cells) override {
    const std::string_view line = first_line(text().substr(position()), is_all());
    if (line.empty()) return std::nullopt;
    if (!object_.parse(line)) throw FormatError("it is no JSON object");
    cells.resize(keys_.size());
    for (std::size_t place = 0; const auto& [key, value, is_structured] : object_.members()) {
      place = place_of(keys_, key, place);
      if (place == keys_.size() && skips_other_keys_) continue;
      if (place == keys_.size())
        throw FormatError(fmt::format("the key '{}' does not occur in {}", key, origin_));
      if (is_structured && keys_[place].is_read)
        throw FormatError(fmt::format("'{}' holds a list or an object", key));
      cells[place++] = is_structured ? std::string_view("[]") : value;  // The row is not an empty one.
    }
    return position() + line.size();
  }

  const std::vector<JsonKey>& keys_;
  std::string_view origin_;
  bool skips_other_keys_;
  FlatObject object_;
};

}  // namespace

std::vector<JsonKey> find_json_keys(std::string_view start, bool is_all) {
  std::vector<JsonKey> keys;
  FlatObject object;
  for (std::string_view line; !(line = first_line(start, is_all)).empty(); start.remove_prefix(line.size())) {
    if (!object.parse(line)) continue;
    for (std::size_t place = 0; const FlatObject::Member& member : object.members()) {
      place = place_of(keys, member.key, place);
      if (place == keys.size()) keys.push_back({.name = member.key});
      JsonKey& key = keys[place++];
      key.has_structures = key.has_structures || member.is_structured;
      key.has_scalars = key.has_scalars || (!member.is_structured && !member.value.empty());
    }
  }
  return keys;
}

RecordFormat json_lines_format(std::vector<JsonKey> keys, std::string origin, bool skips_other_keys) {
  return [keys = std::move(keys), origin = std::move(origin), skips_other_keys](std::string_view text,
                                                                                bool is_all) {
    return std::make_unique<JsonReader>(text, is_all, keys, origin, skips_other_keys);
  };
}

}  // namespace wiremill
