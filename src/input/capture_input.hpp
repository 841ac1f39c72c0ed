#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/opened_file.hpp"
#include "wiremill/input.hpp"

namespace wiremill::input {

bool is_capture(const OpenedFile& file);

/// The name of an option that is set and that only a capture can obey, or null.
const char* option_for_captures(const InputOptions& options);

/// Throws UsageError for an input that is not of the first one's kind.
[[noreturn]] void refuse_mixture(const std::string& name);

/// Their flows or their packets. `first` is the first of them, if that is a pipe.
std::unique_ptr<Input> open_captures(const Context& context, const std::vector<CaptureInput>& inputs,
                                     std::optional<OpenedFile> first, Input::Origin origin,
                                     const InputOptions& options, const std::stop_token& cancel);

}  // namespace wiremill::input
