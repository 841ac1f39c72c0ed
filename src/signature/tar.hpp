#pragma once

#include "signature/archive.hpp"

namespace wiremill::signature {

bool is_tar(Bytes head);

std::unique_ptr<Archive> open_tar(const Content& content);

}  // namespace wiremill::signature
