#include "core/spill_file.hpp"

#include <fcntl.h>

#include <cerrno>
#include <cstdlib>

#include "wiremill/error.hpp"

namespace wiremill {
namespace {

/// Repeats a pread or pwrite until all bytes have moved.
template <class Transfer, class Byte>
bool transfer_all(Transfer transfer, int file, std::span<Byte> bytes, u64 offset) {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        transfer(file, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (count == 0) errno = EIO;
    if (count <= 0 && errno != EINTR) return false;
    done += larger<ssize_t>(count, 0);
  }
  return true;
}

}  // namespace

SpillFile::SpillFile() {
  const char* const chosen = std::getenv("TMPDIR");
  folder_ = chosen != nullptr && *chosen != 0 ? chosen : "/var/tmp";
  std::string name = folder_ + "/wiremill-XXXXXX";
  file_ = Descriptor(mkostemp(name.data(), O_CLOEXEC));
  if (file_.get() < 0 || unlink(name.c_str()) != 0) fail();
}

u64 SpillFile::append(std::span<const std::byte> bytes) {
  const u64 offset = size_.fetch_add(bytes.size());
  if (!transfer_all(pwrite, file_.get(), bytes, offset)) fail();
  return offset;
}

void SpillFile::read(u64 offset, std::span<std::byte> into) const {
  if (!transfer_all(pread, file_.get(), into, offset)) fail();
}

void SpillFile::fail() const {
  const int number = errno;
  throw IoError("cannot keep what does not fit in memory in " + folder_ + " (TMPDIR names another folder)",
                number);
}

}  // namespace wiremill
