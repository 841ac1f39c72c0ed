#pragma once

#include <functional>

#include "scan/pipeline.hpp"

namespace wiremill::scanning {

/// Searches text where it lies, unless the job names the other device. Every hit is a match.
Device search_buffer(const Job& job, const Buffer& text, const std::function<void(const Found&)>& take);

}  // namespace wiremill::scanning
