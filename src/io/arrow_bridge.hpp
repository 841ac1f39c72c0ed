// Between the project's tables, files and exceptions and those of Arrow C++.
#pragma once

#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/result.h>

#include <exception>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include "wiremill/context.hpp"
#include "wiremill/output_file.hpp"
#include "wiremill/table.hpp"

namespace wiremill::io {

std::shared_ptr<arrow::Schema> to_arrow(const Schema& schema);

std::shared_ptr<arrow::RecordBatch> to_arrow(const Context& context, const Table& table,
                                             const std::shared_ptr<arrow::Schema>& schema);

/// Throws Error or std::bad_alloc.
void check(const arrow::Status& status);

template <class T>
T check(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

/// An OutputFile for Arrow's writers. It swallows a failure and hands it to the next raise_failure(), which
/// keeps the error's type and keeps exceptions out of Arrow's destructors.
class ArrowOutput final : public arrow::io::OutputStream {
 public:
  explicit ArrowOutput(const std::filesystem::path& path) : file_(path) {}

  using arrow::io::OutputStream::Write;
  arrow::Status Write(const void* data, std::int64_t size) override;
  [[nodiscard]] arrow::Result<std::int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }

  void raise_failure() const;
  void commit();

  /// Drops whatever is written from now on, so that an abandoned pipe does not get a valid footer.
  void abandon() { abandoned_ = true; }

 private:
  OutputFile file_;
  std::string pending_;  ///< Page headers and padding are too small for a system call each.
  std::int64_t position_ = 0;
  std::exception_ptr failure_;
  bool abandoned_ = false;
};

}  // namespace wiremill::io
