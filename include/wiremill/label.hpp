#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "wiremill/table.hpp"

namespace wiremill {

namespace label {
class RuleIndex;
}

struct LabelOptions {
  /// For times that name no zone: a name such as America/Halifax, or an offset such as -03:00.
  std::string timezone;
  /// For the flows that no rule matches.
  std::string default_label = "BENIGN";
};

struct LabelRule {
  /// In the schedule, as a spreadsheet counts.
  std::uint64_t row = 0;
  std::string label;
};

/// What a rule can ask of a flow. Times are nanoseconds since 1970.
struct LabelledFlow {
  std::array<AddressBytes, 2> address;
  std::array<std::uint16_t, 2> port;
  std::uint8_t protocol;
  std::int64_t start;
  std::int64_t end;
};

/// Rules that give flows their labels. docs/labels.md describes the table.
class LabelSchedule {
 public:
  /// Reads the whole table. Messages call it `name`. Throws UsageError or FormatError.
  LabelSchedule(TableSource& table, std::string name, const LabelOptions& options = {});

  /// For finding the header of a text file.
  static bool is_column(std::string_view name);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::vector<LabelRule>& rules() const { return rules_; }
  [[nodiscard]] const std::string& default_label() const { return default_label_; }
  /// What is odd about the table, and not wrong.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

  /// The first rule that matches in either direction, or rules().size(). Safe on any thread.
  [[nodiscard]] std::uint32_t first_match(const LabelledFlow& flow) const;

 private:
  std::string name_;
  std::string default_label_;
  std::vector<LabelRule> rules_;
  std::vector<std::string> notes_;
  std::shared_ptr<const label::RuleIndex> index_;
};

}  // namespace wiremill
