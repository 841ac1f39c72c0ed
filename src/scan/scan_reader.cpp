#include "core/report_json.hpp"
#include "scan/engine.hpp"

namespace wiremill {

ScanReader::ScanReader(const Context& context, const Matcher& matcher,
                       const std::vector<CaptureInput>& inputs, const ScanOptions& options,
                       const std::stop_token& cancel)
    : engine_(std::make_unique<scanning::Engine>(context, matcher, inputs, options, scanning::Limits{},
                                                 cancel)) {}

ScanReader::~ScanReader() = default;

const Schema& ScanReader::schema() const { return engine_->schema(); }

std::optional<Table> ScanReader::next() { return engine_->next(); }

std::uint64_t ScanReader::row_number(std::size_t row) const {
  return engine_->rows_before_latest() + row + 1;
}

const ScanStats& ScanReader::stats() const { return engine_->stats(); }

Progress ScanReader::progress() const { return engine_->progress(); }

std::string to_json(const ScanStats& stats, double seconds) {
  Json json = json_of_run(stats, seconds);
  json.update(
      {{"patterns", stats.patterns}, {"bytes_scanned", stats.bytes_scanned}, {"matches", stats.matches}});
  if (stats.traffic) {
    json["packets_read"] = stats.traffic->packets_read;
    json["bytes_not_scanned"] = stats.traffic->bytes_not_scanned;
    json["bytes_resent"] = stats.traffic->bytes_resent;
    json["streams_forgotten"] = stats.traffic->streams_forgotten;
  }
  json["damage"] = json_of(stats.input.damage);
  return text_of(json);
}

}  // namespace wiremill
