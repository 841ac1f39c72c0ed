#include "input/table_input.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <utility>

#include "core/narrowing.hpp"
#include "core/text_table.hpp"
#include "input/capture_input.hpp"
#include "wiremill/error.hpp"

namespace wiremill {
namespace input {
namespace {

namespace fs = std::filesystem;

std::optional<u64> stored_size(const fs::path& path) {
  std::error_code error;
  const u64 size = fs::file_size(path, error);
  return path == "-" || error ? std::nullopt : std::optional(size);
}

/// The byte after each signature keeps a header such as PAR1,PAR2 from matching.
void refuse_columnar(const OpenedFile& file) {
  const std::string start(file.start.begin(), file.start.end());
  const bool is_parquet = start.starts_with("PAR1\x15");
  if (!is_parquet && !start.starts_with(std::string("ARROW1") + '\0')) return;
  throw FormatError(
      fmt::format("{}: this is {}, which is read only from an uncompressed file whose name ends in {}",
                  file.name, is_parquet ? "Parquet" : "Arrow", is_parquet ? ".parquet" : ".arrow"));
}

class TableFiles final : public Input {
 public:
  TableFiles(Context context, std::vector<fs::path> paths, std::optional<OpenedFile> first, Origin origin,
             InputOptions options, std::stop_token cancel)
      : context_(std::move(context)),
        paths_(std::move(paths)),
        opened_(std::move(first)),
        origin_(origin),
        options_(std::move(options)),
        cancel_(std::move(cancel)) {
    for (const fs::path& path : paths_) {
      const std::optional<u64> size = stored_size(path);
      bytes_total_ = size && bytes_total_ ? std::optional(*bytes_total_ + *size) : std::nullopt;
    }
    schema_ = std::make_shared<Schema>(open_next() ? table_->schema()
                                                   : Schema{{.name = unnamed_column, .type = Type::text}});
    places_.resize(schema_->size());
    std::iota(places_.begin(), places_.end(), 0);
  }

  [[nodiscard]] const Schema& schema() const override { return *schema_; }
  [[nodiscard]] u64 row_number(std::size_t row) const override { return table_->row_number(row); }
  [[nodiscard]] Kind kind() const override { return Kind::table; }
  [[nodiscard]] Origin origin() const override { return origin_; }
  [[nodiscard]] std::string name() const override { return name_of_path(paths_[opened_count_ - 1]); }
  [[nodiscard]] Progress progress() const override {
    return {.bytes_read = bytes_read_, .bytes_total = bytes_total_};
  }
  void stop() override { stopped_ = true; }

  [[nodiscard]] CaptureReport report() const override {
    CaptureReport report;
    for (const fs::path& path : paths_) report.paths.push_back(name_of_path(path));
    return report;
  }

  void narrow(std::span<const std::size_t> columns) override {
    schema_ = std::make_shared<Schema>(narrowed(*schema_, columns));
    places_ = narrowed(places_, columns);
    if (table_) narrow_table();
  }

  std::optional<Table> next() override {
    while (table_) {
      if (cancel_.stop_requested()) throw Cancelled();
      std::optional<Table> batch = table_->next();
      if (text_ != nullptr) bytes_read_ = bytes_before_ + text_->stored_position();
      if (batch) return in_order(std::move(*batch));
      if (open_next()) match_columns();
    }
    return std::nullopt;
  }

 private:
  /// Skips blank files, and returns whether a table is left.
  bool open_next() {
    do {
      if (table_) {
        bytes_before_ +=
            text_ != nullptr ? text_->stored_position() : stored_size(paths_[opened_count_ - 1]).value_or(0);
        bytes_read_ = bytes_before_;
      }
      text_ = nullptr;
      table_.reset();
      if (opened_count_ == paths_.size() || (stopped_ && origin_ == Origin::pipe)) return false;
      open(paths_[opened_count_++]);
    } while (text_ != nullptr && text_->schema().empty());
    return true;
  }

  void open(const fs::path& path) {
    if (is_columnar(path)) {
      if (!options_.open_columnar) throw UsageError(name() + ": Parquet and Arrow files cannot be read here");
      table_ = options_.open_columnar(path);
      return;
    }
    OpenedFile file = opened_ ? std::move(*opened_) : OpenedFile(path, cancel_);
    opened_.reset();
    if (is_capture(file)) refuse_mixture(file.name);
    refuse_columnar(file);
    const TextOptions text_options{.has_decimal_comma = options_.has_decimal_comma,
                                   .skips_structures = true,
                                   .skips_late_keys = options_.has_named_columns};
    auto text =
        std::make_unique<TextTable>(context_, std::move(file), options_.is_known, &stopped_, text_options);
    text_ = text.get();
    table_ = std::move(text);
  }

  /// Columns of one name are matched in their order.
  void match_columns() {
    const Schema& own = table_->schema();
    places_.clear();
    for (const Field& field : *schema_) {
      std::size_t place = 0;
      while (place < own.size() && (own[place].name != field.name || std::ranges::count(places_, place) != 0))
        ++place;
      if (place == own.size())
        throw FormatError(fmt::format("{}: it lacks the column '{}' of the first table", name(), field.name));
      if (own[place].type != field.type || own[place].list_size != field.list_size)
        throw FormatError(fmt::format("{}: the column '{}' is {}, and {} in the first table", name(),
                                      field.name, name_of(own[place].type), name_of(field.type)));
      places_.push_back(place);
    }
    narrow_table();
  }

  void narrow_table() {
    std::vector<std::size_t> rising = places_;
    std::ranges::sort(rising);
    table_->narrow(rising);
    if (table_->schema().size() != rising.size()) return;
    for (std::size_t& place : places_) place = std::ranges::lower_bound(rising, place) - rising.begin();
  }

  [[nodiscard]] Table in_order(Table batch) const {
    std::vector<Column> columns;
    columns.reserve(places_.size());
    for (const std::size_t place : places_) columns.push_back(batch.column(place));
    const std::size_t rows = batch.rows();
    return {schema_, rows, std::move(columns), std::make_shared<Table>(std::move(batch))};
  }

  Context context_;
  std::vector<fs::path> paths_;
  std::optional<OpenedFile> opened_;
  Origin origin_;
  InputOptions options_;
  std::stop_token cancel_;
  std::atomic<bool> stopped_ = false;
  std::shared_ptr<const Schema> schema_;
  std::size_t opened_count_ = 0;
  std::unique_ptr<TableSource> table_;
  /// The same table, if it is text.
  const TextTable* text_ = nullptr;
  /// Where each column of the schema is in that table.
  std::vector<std::size_t> places_;
  std::optional<u64> bytes_total_ = 0;
  u64 bytes_before_ = 0;
  std::atomic<u64> bytes_read_ = 0;
};

class CallersTable final : public Input {
 public:
  explicit CallersTable(std::unique_ptr<TableSource> source) : source_(std::move(source)) {}

  [[nodiscard]] const Schema& schema() const override { return source_->schema(); }
  void narrow(std::span<const std::size_t> columns) override { source_->narrow(columns); }
  std::optional<Table> next() override { return source_->next(); }
  [[nodiscard]] u64 row_number(std::size_t row) const override { return source_->row_number(row); }
  [[nodiscard]] Kind kind() const override { return Kind::table; }
  [[nodiscard]] Origin origin() const override { return Origin::stored; }
  [[nodiscard]] std::string name() const override { return {}; }
  [[nodiscard]] CaptureReport report() const override { return {}; }
  [[nodiscard]] Progress progress() const override { return {}; }
  void stop() override {}

 private:
  std::unique_ptr<TableSource> source_;
};

}  // namespace

bool is_columnar(const fs::path& path) {
  return ending_of(path) == ".parquet" || ending_of(path) == ".arrow";
}

std::unique_ptr<Input> open_tables(const Context& context, std::vector<fs::path> paths,
                                   std::optional<OpenedFile> first, Input::Origin origin,
                                   const InputOptions& options, const std::stop_token& cancel) {
  return std::make_unique<TableFiles>(context, std::move(paths), std::move(first), origin, options, cancel);
}

}  // namespace input

std::unique_ptr<Input> as_input(std::unique_ptr<TableSource> source) {
  return std::make_unique<input::CallersTable>(std::move(source));
}

}  // namespace wiremill
