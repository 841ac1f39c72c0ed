#include "core/report_json.hpp"
#include "signature/sweep.hpp"

namespace wiremill {

FindingReader::FindingReader(const Context& context, const Signatures& signatures,
                             const std::vector<CaptureInput>& inputs, const FindingOptions& options,
                             const std::stop_token& cancel)
    : sweep_(std::make_unique<signature::Sweep>(context, signatures, inputs, options, signature::Limits{},
                                                cancel)) {}

FindingReader::~FindingReader() = default;

const Schema& FindingReader::schema() const { return sweep_->schema(); }

std::optional<Table> FindingReader::next() { return sweep_->next(); }

std::uint64_t FindingReader::row_number(std::size_t row) const {
  return sweep_->rows_before_latest() + row + 1;
}

const FindingStats& FindingReader::stats() const { return sweep_->stats(); }

Progress FindingReader::progress() const { return sweep_->progress(); }

std::string to_json(const FindingStats& stats, double seconds) {
  Json json = json_of_run(stats, seconds);
  json.update({{"signatures", stats.signatures},
               {"signatures_skipped", stats.signatures_skipped},
               {"members", stats.members},
               {"bytes_scanned", stats.bytes_scanned},
               {"filter_hits", stats.filter_hits},
               {"bytes_verified", stats.bytes_verified},
               {"findings", stats.findings},
               {"damage", json_of(stats.input.damage)}});
  return text_of(json);
}

}  // namespace wiremill
