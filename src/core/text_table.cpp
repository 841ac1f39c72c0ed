#include "core/text_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/csv.hpp"
#include "core/csv_dialect.hpp"
#include "core/narrowing.hpp"
#include "wiremill/error.hpp"

namespace wiremill {
namespace {

constexpr std::size_t piece_bytes = std::size_t{1} << 20;
/// The header must lie in this much of the text.
constexpr std::size_t head_bytes = std::size_t{2} << 20;

/// The start of the first line after `from`, or the text's size.
std::size_t next_line(std::string_view text, std::size_t from) {
  const std::size_t last = text.find_first_of("\r\n", from);
  if (last == std::string_view::npos) return text.size();
  return last + (text.substr(last).starts_with("\r\n") ? 2 : 1);
}

}  // namespace

TextTable::TextTable(const Context& context, OpenedFile file, const KnownName& is_known,
                     const std::atomic<bool>* stopped, const TextOptions& options)
    : context_(context),
      options_(options),
      feed_(context, std::move(file), stopped),
      parsers_(context.resources().pool.worker_slots()) {
  std::vector<std::string> names;
  while (names.empty() && feed_.text().size() < head_bytes && feed_.advance(0)) names = read_header(is_known);
  if (names.empty() && (!feed_.is_all() || !trimmed(without_byte_order_mark(feed_.text())).empty()))
    refuse_without_header();
  Schema schema;
  for (std::string& name : names) {
    recipe_.cells.push_back(recipe_.width++);
    schema.push_back({.name = std::move(name), .type = Type::text});
  }
  recipe_.schema = std::make_shared<Schema>(std::move(schema));
  if (options_.skips_structures) leave_out_structures(is_known);
}

std::vector<std::string> TextTable::read_header(const KnownName& is_known) {
  at_ = feed_.text().starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
  const std::string_view head = feed_.text().substr(at_, head_bytes);
  const OpenedFile& file = feed_.file();
  if (file.ending != ".jsonl" && (file.ending == ".csv" || !trimmed(head).starts_with('{')))
    return read_csv_header(is_known);
  json_keys_ = find_json_keys(head, feed_.is_all());
  set_json_format();
  std::vector<std::string> names(json_keys_.size());
  std::ranges::transform(json_keys_, names.begin(), &JsonKey::name);
  return names;
}

void TextTable::set_json_format() {
  recipe_.format =
      json_lines_format(json_keys_, feed_.file().is_pipe ? "the lines that came first" : "the first 2 MiB",
                        options_.skips_late_keys);
}

void TextTable::leave_out_structures(const KnownName& is_known) {
  std::vector<std::size_t> kept;
  for (std::size_t place = 0; place < json_keys_.size(); ++place) {
    const JsonKey& key = json_keys_[place];
    if (!key.has_structures || key.has_scalars || (is_known && is_known(key.name))) kept.push_back(place);
  }
  if (!kept.empty()) narrow(kept);  // Without columns, it would pass for a blank file.
}

std::vector<std::string> TextTable::read_csv_header(const KnownName& is_known) {
  const std::string_view text = feed_.text().substr(at_);
  const CsvDialect dialect =
      find_csv_dialect(text.substr(0, head_bytes), feed_.is_all() && text.size() <= head_bytes, is_known,
                       options_.has_decimal_comma);
  if (dialect.needs_rows) return {};
  recipe_.format = csv_format(dialect.separator);
  const auto reader = recipe_.format(text, feed_.is_all());
  std::size_t title_bytes = 0;
  for (std::size_t index = 0; index <= dialect.header_index; ++index) {
    title_bytes = reader->position();
    try {
      if (!reader->read()) return {};
    } catch (const FormatError& error) {
      refuse(index, error.what());
    }
  }
  std::vector<std::string> names(dialect.has_header ? reader->width() : dialect.width);
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (dialect.has_header) {
      names[index] = trimmed(reader->cells()[index]);
    } else {
      names[index] = names.size() == 1 ? unnamed_column : fmt::format("column{}", index + 1);
    }
  }
  if (names.empty()) return names;
  at_ += dialect.has_header ? reader->position() : title_bytes;
  records_ = dialect.header_index + (dialect.has_header ? 1 : 0);
  return names;
}

void TextTable::narrow(std::span<const std::size_t> columns) {
  recipe_.cells = narrowed(recipe_.cells, columns);
  recipe_.schema = std::make_shared<Schema>(narrowed(schema(), columns));
  if (json_keys_.empty() || !options_.skips_structures) return;
  for (JsonKey& key : json_keys_) key.is_read = false;
  for (const std::size_t cell : recipe_.cells) json_keys_[cell].is_read = true;
  set_json_format();
}

std::optional<Table> TextTable::next() {
  while (true) {
    if (!failure_.empty()) refuse(records_, failure_);
    if (feed_.file().stop->token().stop_requested()) throw Cancelled();
    if (needs_more_ || at_ == feed_.text().size()) {
      if (!feed_.advance(at_)) return std::nullopt;
      at_ = 0;
      needs_more_ = is_parsed_ahead_ = false;
    }
    if (!std::exchange(is_parsed_ahead_, true)) parse_ahead();
    TextPiece piece = next_piece();
    at_ = piece.end;
    needs_more_ = piece.needs_more;
    failure_ = std::move(piece.failure);
    records_ += piece.records;
    if (!piece.table) continue;
    first_record_ = records_ - piece.records;
    record_of_row_ = std::move(piece.record_of_row);
    return std::move(piece.table);
  }
}

void TextTable::parse_ahead() {
  const std::string_view text = feed_.text();
  // All are as long, so that the threads finish together.
  const auto count = larger<std::size_t>((text.size() - at_) / piece_bytes, 1);
  std::vector<std::size_t> borders{at_};
  for (std::size_t index = 1; index <= count; ++index)
    borders.push_back(next_line(text, larger(borders.back(), at_ + (text.size() - at_) * index / count)));
  ahead_.assign(count, {});
  context_.resources().pool.for_each(count, [&](std::size_t index, unsigned worker) {
    ahead_[index] = parsers_[worker].parse(recipe_, text, feed_.is_all(), borders[index], borders[index + 1]);
  });
}

TextPiece TextTable::next_piece() {
  while (!ahead_.empty() && ahead_.front().start < at_) ahead_.pop_front();
  if (ahead_.empty() || ahead_.front().start != at_) {
    const std::size_t until = ahead_.empty() ? feed_.text().size() : ahead_.front().start;
    return parsers_.back().parse(recipe_, feed_.text(), feed_.is_all(), at_, until);
  }
  TextPiece piece = std::move(ahead_.front());
  ahead_.pop_front();
  return piece;
}

void TextTable::refuse(u64 records_before, std::string_view reason) const {
  throw FormatError(fmt::format("{}: row {}: {}", feed_.file().name, records_before + 1, reason));
}

void TextTable::refuse_without_header() const {
  throw FormatError(feed_.file().name + ": the table has no header");
}

std::unique_ptr<TableSource> open_text_table(const Context& context, const std::filesystem::path& path,
                                             const KnownName& is_known) {
  auto table = std::make_unique<TextTable>(context, OpenedFile(path, {}), is_known);
  if (table->schema().empty()) table->refuse_without_header();
  return table;
}

}  // namespace wiremill
