#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "core/opened_file.hpp"
#include "wiremill/input.hpp"

namespace wiremill::input {

/// Whether the name is that of a Parquet or Arrow file.
bool is_columnar(const std::filesystem::path& path);

/// Table files that follow each other. `first` is the first of them, if it is open already.
std::unique_ptr<Input> open_tables(const Context& context, std::vector<std::filesystem::path> paths,
                                   std::optional<OpenedFile> first, Input::Origin origin,
                                   const InputOptions& options, const std::stop_token& cancel);

}  // namespace wiremill::input
