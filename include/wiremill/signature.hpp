// Judging files by ClamAV's signatures and YARA's rules.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "wiremill/capture.hpp"
#include "wiremill/table.hpp"

namespace wiremill {

struct YaraSource {
  /// A file, or a folder of .yar and .yara files.
  std::filesystem::path path;
  /// If empty: "default" for a file, and in a folder each file's path.
  std::string name_space;
  /// The rules themselves. `path` then only serves messages and includes.
  std::optional<std::string> text;

  /// "PATH" or "NAMESPACE:PATH", as `yara` takes them.
  static YaraSource parse(const std::string& argument);
};

using YaraValue = std::variant<bool, std::int64_t, double, std::string>;

/// As `yara -d` reads it: a number, true or false, or else text.
YaraValue parse_yara_value(const std::string& text);

/// Of the library that verifies YARA rules.
std::string_view libyara_version();

struct SignatureSources {
  /// Database files, containers of them, or folders of these.
  std::vector<std::filesystem::path> clamav;
  std::vector<YaraSource> yara;
  /// YARA's external variables.
  std::map<std::string, YaraValue> define;
};

namespace signature {
struct Compiled;
class Sweep;
}  // namespace signature

/// Compiled signatures and rules. Copies share them, and several threads may scan with them at once.
class Signatures {
 public:
  /// Throws FormatError with the file and line of a malformed signature, IoError, or UsageError if no
  /// signature can be evaluated.
  Signatures(const Context& context, const SignatureSources& sources);

  /// Those that are evaluated.
  [[nodiscard]] std::uint64_t size() const;
  /// Those that are not, by reason.
  [[nodiscard]] const std::map<std::string, std::uint64_t>& skipped() const;
  /// One line about them, or nothing if there are none.
  [[nodiscard]] std::string skipped_note() const;
  /// Every file that was read.
  [[nodiscard]] const std::vector<std::string>& files() const;

  [[nodiscard]] const signature::Compiled& compiled() const { return *compiled_; }

 private:
  std::shared_ptr<const signature::Compiled> compiled_;
};

struct FindingOptions {
  /// Leave archives packed.
  bool raw = false;
  /// Of archives within archives.
  unsigned max_depth = 16;
  /// One input may unpack to this many times its size, or to 256 MiB if that is more.
  unsigned max_expansion = 200;
  /// For files that a rule must see in one piece.
  std::size_t file_memory = std::size_t{4} << 30;
};

struct FindingStats {
  Device device = Device::cpu;
  unsigned threads = 0;
  /// Why the device is not the one that was asked for, if it is not.
  std::string device_note;
  /// `damage` has every file that was skipped or only partly scanned.
  CaptureReport input;
  std::uint64_t signatures = 0;
  std::map<std::string, std::uint64_t> signatures_skipped;
  /// Of archives.
  std::uint64_t members = 0;
  std::uint64_t bytes_scanned = 0;
  /// Places that the filter has passed, and bytes in which libyara has then looked for strings.
  std::uint64_t filter_hits = 0;
  std::uint64_t bytes_verified = 0;
  std::uint64_t findings = 0;
};

std::string to_json(const FindingStats& stats, double seconds);

/// A row for each rule that holds for a file or for a member of an archive, in the order of the inputs.
class FindingReader final : public TableSource {
 public:
  /// Takes its inputs, and throws, as ScanReader does.
  FindingReader(const Context& context, const Signatures& signatures, const std::vector<CaptureInput>& inputs,
                const FindingOptions& options = {}, const std::stop_token& cancel = {});
  ~FindingReader() override;

  [[nodiscard]] const Schema& schema() const override;
  std::optional<Table> next() override;
  [[nodiscard]] std::uint64_t row_number(std::size_t row) const override;

  /// Complete once next() has returned nothing. Not to be called while next() runs.
  [[nodiscard]] const FindingStats& stats() const;

  /// Safe on any thread.
  [[nodiscard]] Progress progress() const;

 private:
  std::unique_ptr<signature::Sweep> sweep_;
};

}  // namespace wiremill
