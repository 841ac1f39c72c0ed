#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capture/filter.hpp"
#include "capture/stream.hpp"
#include "packet/decode.hpp"
#include "wiremill/table.hpp"

namespace wiremill::input {

/// A row for each packet of a stream that passes the filter.
class PacketTable final : public TableSource {
 public:
  /// A batch comes from about `batch_records` records. Throws UsageError.
  PacketTable(Context context, capture::Stream& stream, const std::string& filter, bool open_tunnels,
              u64 batch_records);

  [[nodiscard]] const Schema& schema() const override { return *schema_; }
  void narrow(std::span<const std::size_t> columns) override;
  std::optional<Table> next() override;
  [[nodiscard]] u64 row_number(std::size_t row) const override { return rows_before_ + row + 1; }

 private:
  enum class Feature : u8 { time, size, gap, src_ip, src_port, dst_ip, dst_port, protocol };
  struct Run;

  Run run_of(const capture::Part& part);
  Table table_of(std::vector<Run>& runs);
  static void write(const Run& run, Feature feature, std::byte* values, u8* validity);

  Context context_;
  capture::Stream& stream_;
  std::optional<capture::Filter> filter_;
  packet::DecodeOptions decoding_;
  u64 batch_records_;
  std::shared_ptr<const Schema> schema_;
  /// What each field holds.
  std::vector<Feature> features_;
  bool has_ended_ = false;
  Nanoseconds latest_time_ = no_time;
  u64 rows_before_ = 0;
  u64 latest_rows_ = 0;
};

}  // namespace wiremill::input
