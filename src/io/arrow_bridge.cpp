#include "io/arrow_bridge.hpp"

#include <arrow/c/bridge.h>

#include <new>

#include "wiremill/arrow.hpp"
#include "wiremill/error.hpp"

namespace wiremill::io {

std::shared_ptr<arrow::Schema> to_arrow(const Schema& schema) {
  ArrowSchema exported{};
  export_schema(schema, &exported);
  return check(arrow::ImportSchema(&exported));
}

std::shared_ptr<arrow::RecordBatch> to_arrow(const Context& context, const Table& table,
                                             const std::shared_ptr<arrow::Schema>& schema) {
  ArrowArray exported{};
  export_table(context, table, &exported);
  return check(arrow::ImportRecordBatch(&exported, schema));
}

void check(const arrow::Status& status) {
  if (status.IsOutOfMemory()) throw std::bad_alloc();
  if (!status.ok()) throw Error(status.message());
}

arrow::Status ArrowOutput::Write(const void* data, std::int64_t size) {
  constexpr std::size_t pending_limit = std::size_t{64} << 10;
  const std::string_view bytes(static_cast<const char*>(data), size);
  position_ += size;
  if (failure_ || abandoned_) return arrow::Status::OK();
  try {
    if (pending_.size() + bytes.size() > pending_limit) {
      file_.write(pending_);
      pending_.clear();
    }
    if (bytes.size() > pending_limit) {
      file_.write(bytes);
    } else {
      pending_ += bytes;
    }
  } catch (...) {
    failure_ = std::current_exception();
  }
  return arrow::Status::OK();
}

void ArrowOutput::raise_failure() const {
  if (failure_) std::rethrow_exception(failure_);
}

void ArrowOutput::commit() {
  raise_failure();
  file_.write(pending_);
  file_.commit();
}

}  // namespace wiremill::io
