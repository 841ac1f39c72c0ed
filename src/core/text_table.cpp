#include "wiremill/text_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/csv.hpp"
#include "core/decompress.hpp"
#include "core/text.hpp"
#include "wiremill/error.hpp"

namespace wiremill {
namespace {

constexpr std::size_t max_record_bytes = std::size_t{1} << 20;
constexpr std::size_t batch_bytes = std::size_t{4} << 20;

class TextTable : public TableSource {
 public:
  explicit TextTable(const std::filesystem::path& path) : name_(path.string()) {
    naming_the_file([&] { source_ = decompressed(open_path(path, {})); });
    refill();
    if (rest().starts_with(byte_order_mark)) at_ = byte_order_mark.size();
  }

  [[nodiscard]] const Schema& schema() const final { return *schema_; }
  [[nodiscard]] std::uint64_t row_number(std::size_t row) const final { return row_numbers_[row]; }

  std::optional<Table> next() final {
    struct Buffers {
      std::string characters;
      std::vector<i32> offsets{0};
    };
    const auto buffers = std::make_shared<std::vector<Buffers>>(schema_->size());
    row_numbers_.clear();
    for (std::size_t bytes = 0; bytes < batch_bytes && read_row();) {
      if (std::ranges::all_of(cells_, &std::string::empty)) continue;
      if (cells_.size() > schema_->size())
        refuse(fmt::format("it has {} cells, and the header {}", cells_.size(), schema_->size()));
      cells_.resize(schema_->size());
      for (std::size_t index = 0; index < cells_.size(); ++index) {
        Buffers& column = (*buffers)[index];
        column.offsets.push_back(static_cast<i32>(column.characters.append(cells_[index]).size()));
        bytes += cells_[index].size() + sizeof(i32);
      }
      row_numbers_.push_back(row_);
    }
    if (row_numbers_.empty()) return std::nullopt;
    std::vector<Column> columns;
    for (const Buffers& column : *buffers)
      columns.push_back({.values = column.characters.data(), .offsets = column.offsets.data()});
    return Table(schema_, row_numbers_.size(), std::move(columns), buffers);
  }

 protected:
  /// At least max_record_bytes, or all that is left.
  [[nodiscard]] std::string_view rest() const { return std::string_view(text_).substr(at_); }
  [[nodiscard]] const std::vector<std::string>& cells() const { return cells_; }

  void name_columns(const std::vector<std::string>& names) {
    if (names.empty()) throw FormatError(name_ + ": the table has no header");
    for (const std::string& name : names) schema_->push_back({.name = name, .type = Type::text});
  }

  [[noreturn]] void refuse(std::string_view reason) const {
    throw FormatError(fmt::format("{}: row {}: {}", name_, row_, reason));
  }

  bool read_row() {
    if (source_ && rest().size() < max_record_bytes) refill();
    if (rest().empty()) return false;
    ++row_;
    const std::string_view text = rest().substr(0, max_record_bytes);
    const std::optional<std::size_t> size = split(text, !source_ && text.size() == rest().size(), cells_);
    const std::string_view record = text.substr(0, size.value_or(text.find('\n')));
    if (!is_utf8(record) || record.find('\0') != std::string_view::npos)
      refuse("this is not UTF-8 text; save the table as CSV in UTF-8");
    if (!size) refuse("a quote is not closed, or the row is longer than 1 MiB");
    at_ += *size;
    return true;
  }

 private:
  /// Splits the first record of `text` into cells, and returns its size if it ends there.
  virtual std::optional<std::size_t> split(std::string_view text, bool is_all,
                                           std::vector<std::string>& cells) = 0;

  void refill() {
    constexpr std::size_t step = 1 << 16;
    text_.erase(0, std::exchange(at_, 0));
    while (source_ && text_.size() < 2 * max_record_bytes) {
      const std::size_t filled = text_.size();
      text_.resize(filled + step);
      naming_the_file(
          [&] { text_.resize(filled + source_->read({reinterpret_cast<u8*>(&text_[filled]), step})); });
      if (text_.size() == filled) source_.reset();
    }
  }

  void naming_the_file(const std::function<void()>& read) const try { read(); } catch (const IoError& error) {
    throw IoError(name_ + ": cannot read", error.number());
  } catch (const FormatError& error) {
    throw FormatError(name_ + ": " + error.what());
  }

  std::string name_;
  std::unique_ptr<ByteSource> source_;
  std::string text_;
  std::size_t at_ = 0;
  std::shared_ptr<Schema> schema_ = std::make_shared<Schema>();
  u64 row_ = 0;
  std::vector<std::string> cells_;
  std::vector<u64> row_numbers_;
};

class CsvTable final : public TextTable {
 public:
  CsvTable(const std::filesystem::path& path, const KnownName& is_known)
      : TextTable(path), dialect_(find_csv_dialect(rest(), is_known)) {
    for (std::size_t index = 0; index <= dialect_.header_index; ++index) read_row();
    name_columns(cells());
  }

 private:
  std::optional<std::size_t> split(std::string_view text, bool is_all,
                                   std::vector<std::string>& cells) override {
    return read_csv_record(text, is_all, dialect_.separator, cells);
  }

  CsvDialect dialect_;
};

/// The columns are the keys that occur at the start of the file.
class JsonTable final : public TextTable {
 public:
  explicit JsonTable(const std::filesystem::path& path) : TextTable(path) {
    for (std::string_view text = rest(); !text.empty(); text.remove_prefix(line_of(text).size())) {
      const Json object = parse(line_of(text));
      if (!object.is_object()) continue;
      for (const auto& item : object.items()) {
        if (std::ranges::find(keys_, item.key()) == keys_.end()) keys_.push_back(item.key());
      }
    }
    name_columns(keys_);
  }

 private:
  using Json = nlohmann::ordered_json;

  static std::string_view line_of(std::string_view text) {
    return text.substr(0, smaller(text.find('\n'), text.size() - 1) + 1);
  }
  static Json parse(std::string_view line) {
    return trimmed(line).empty() ? Json::object() : Json::parse(line, nullptr, false);
  }

  std::optional<std::size_t> split(std::string_view text, bool is_all,
                                   std::vector<std::string>& cells) override {
    const std::string_view line = line_of(text);
    if (!line.ends_with('\n') && !is_all) return std::nullopt;
    const Json object = parse(line);
    if (!object.is_object()) refuse("it is no JSON object");
    cells.assign(keys_.size(), "");
    for (const auto& [key, value] : object.items()) {
      const auto found = std::ranges::find(keys_, key);
      if (found == keys_.end()) refuse(fmt::format("the key '{}' does not occur in the first 2 MiB", key));
      if (value.is_structured()) refuse(fmt::format("'{}' holds a list or an object", key));
      if (!value.is_null())
        cells[found - keys_.begin()] = trimmed(value.is_string() ? value.get<std::string>() : value.dump());
    }
    return line.size();
  }

  std::vector<std::string> keys_;
};

}  // namespace

std::unique_ptr<TableSource> open_text_table(const std::filesystem::path& path, const KnownName& is_known) {
  if (lower_case(path.extension().string()) == ".jsonl") return std::make_unique<JsonTable>(path);
  return std::make_unique<CsvTable>(path, is_known);
}

}  // namespace wiremill
