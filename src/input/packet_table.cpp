#include "input/packet_table.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "core/narrowing.hpp"
#include "core/resources.hpp"
#include "core/table_layout.hpp"
#include "flow/layouts/column.hpp"

namespace wiremill::input {

using packet::FlowKey;
using packet::Frame;

/// The packets of one part of the stream.
struct PacketTable::Run {
  u64 first_record = 0;
  std::vector<Frame> frames;
  /// Only if a column needs them. The sender is side 0, and what is not IP has version 0.
  std::vector<FlowKey> keys;
  std::size_t first_row = 0;
  Nanoseconds time_before = no_time;
};

PacketTable::PacketTable(Context context, capture::Stream& stream, const std::string& filter,
                         bool open_tunnels, u64 batch_records)
    : context_(std::move(context)),
      stream_(stream),
      decoding_{.tunnels = open_tunnels ? packet::usual_tunnels : u8{0}},
      batch_records_(batch_records),
      schema_(std::make_shared<Schema>(Schema{{.name = "time", .type = Type::timestamp, .nullable = true},
                                              {.name = "size", .type = Type::uint32},
                                              {.name = "gap", .type = Type::float64, .nullable = true},
                                              {.name = "src_ip", .type = Type::address, .nullable = true},
                                              {.name = "src_port", .type = Type::int32, .nullable = true},
                                              {.name = "dst_ip", .type = Type::address, .nullable = true},
                                              {.name = "dst_port", .type = Type::int32, .nullable = true},
                                              {.name = "protocol", .type = Type::int16, .nullable = true}})) {
  if (!filter.empty()) filter_.emplace(filter);
  while (features_.size() < schema_->size()) features_.push_back(static_cast<Feature>(features_.size()));
}

void PacketTable::narrow(std::span<const std::size_t> columns) {
  features_ = narrowed(features_, columns);
  schema_ = std::make_shared<Schema>(narrowed(*schema_, columns));
}

std::optional<Table> PacketTable::next() {
  std::vector<Run> runs;
  std::mutex mutex;
  while (runs.empty() && !has_ended_) {
    has_ended_ = !stream_.read(batch_records_, [&](const capture::Part& part, unsigned) {
      Run run = run_of(part);
      const std::scoped_lock lock(mutex);
      if (!run.frames.empty()) runs.push_back(std::move(run));
    });
  }
  if (runs.empty()) return std::nullopt;
  return table_of(runs);
}

PacketTable::Run PacketTable::run_of(const capture::Part& part) {
  Run run{.first_record = part.first_record, .frames = {part.frames.begin(), part.frames.end()}};
  if (filter_) {
    filter_->apply(part.bytes, run.frames);
    std::erase_if(run.frames, [](const Frame& frame) { return frame.link == packet::Link::filtered; });
  }
  if (features_.back() < Feature::src_ip) return run;
  run.keys.reserve(run.frames.size());
  const auto keep = [&](const packet::Packet& decoded, const packet::Datagrams&) {
    run.keys.push_back(decoded.key);
  };
  for (const Frame& frame : run.frames)
    packet::decode(part.bytes + frame.offset, frame, decoding_, keep, packet::Sides::as_sent);
  return run;
}

Table PacketTable::table_of(std::vector<Run>& runs) {
  std::ranges::sort(runs, {}, &Run::first_record);
  std::size_t rows = 0;
  for (Run& run : runs) {
    run.first_row = std::exchange(rows, rows + run.frames.size());
    run.time_before = latest_time_;
    const auto last = std::ranges::find_if(run.frames.rbegin(), run.frames.rend(),
                                           [](const Frame& frame) { return frame.time != no_time; });
    if (last != run.frames.rend()) latest_time_ = last->time;
  }
  const TableLayout layout(schema_, rows);
  const Block block = context_.resources().memory->allocate(layout.bytes());
  const auto validity_of = [&](std::size_t column) {
    const std::optional<std::size_t> place = layout.place(column).validity;
    return place ? reinterpret_cast<u8*>(block.get() + *place) : nullptr;
  };
  for (std::size_t column = 0; column < features_.size(); ++column) {
    if (u8* const validity = validity_of(column)) std::fill_n(validity, round_up(rows, 64) / 8, 0xff);
  }
  context_.resources().pool.for_each(runs.size(), [&](std::size_t index, unsigned) {
    for (std::size_t column = 0; column < features_.size(); ++column)
      write(runs[index], features_[column], block.get() + layout.place(column).values.value_or(0),
            validity_of(column));
  });
  rows_before_ += std::exchange(latest_rows_, rows);
  return layout.adopt(block, 0, rows, Device::cpu);
}

void PacketTable::write(const Run& run, Feature feature, std::byte* values, u8* validity) {
  const auto write_each = [&](const auto& items, auto value_of) {
    for (std::size_t row = run.first_row; const auto& item : items) {
      const auto value = value_of(item);
      using Value = std::remove_cvref_t<decltype(*value)>;
      reinterpret_cast<Value*>(values)[row] = value.value_or(Value{});
      // Neighbouring runs share a byte.
      if (!value) std::atomic_ref(validity[row / 8]).fetch_and(~(1U << row % 8), std::memory_order_relaxed);
      ++row;
    }
  };
  const auto write_keys = [&](auto value_of) {
    write_each(run.keys, [&](const FlowKey& key) {
      return key.ip_version() != 0 ? std::optional(value_of(key)) : std::nullopt;
    });
  };
  const auto time_of = [](const Frame& frame) {
    return frame.time != no_time ? std::optional(frame.time) : std::nullopt;
  };
  const auto gap_of = [before = run.time_before](const Frame& frame) mutable -> std::optional<double> {
    if (frame.time == no_time) return std::nullopt;
    const Nanoseconds previous = std::exchange(before, frame.time);
    return previous != no_time ? std::optional(flow::seconds(frame.time - previous)) : std::nullopt;
  };
  const u8 side = feature == Feature::dst_ip || feature == Feature::dst_port ? 1 : 0;
  switch (feature) {
    case Feature::time: write_each(run.frames, time_of); break;
    case Feature::size:
      write_each(run.frames, [](const Frame& frame) { return std::optional(frame.wire_bytes); });
      break;
    case Feature::gap: write_each(run.frames, gap_of); break;
    case Feature::src_ip:
    case Feature::dst_ip: write_keys([&](const FlowKey& key) { return key.address[side]; }); break;
    case Feature::src_port:
    case Feature::dst_port:
      write_keys([&](const FlowKey& key) { return i32{flow::port_of(key, side)}; });
      break;
    case Feature::protocol: write_keys([](const FlowKey& key) { return i16{key.protocol()}; }); break;
  }
}

}  // namespace wiremill::input
