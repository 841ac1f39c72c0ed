#pragma once

#include <stdexcept>
#include <string>
#include <system_error>

namespace wiremill {

/// Base of everything that the library throws, apart from std::bad_alloc.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An option or argument that can never work.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// Input that is not in a format that the operation reads.
class FormatError : public Error {
 public:
  using Error::Error;
};

/// The operating system refused to open, read or write something.
class IoError : public Error {
 public:
  IoError(const std::string& action, int number)
      : Error(action + ": " + std::generic_category().message(number)), number_(number) {}

  /// The errno value.
  [[nodiscard]] int number() const { return number_; }

 private:
  int number_;
};

/// The GPU is missing or unusable, or a CUDA call failed.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// The caller asked the operation to stop.
class Cancelled : public Error {
 public:
  Cancelled() : Error("cancelled") {}
};

}  // namespace wiremill
