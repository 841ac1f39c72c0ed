#pragma once

#include "signature/archive.hpp"

namespace wiremill::signature {

/// As a self-extracting archive does.
bool ends_with_zip(const Content& content);

/// Gives every member that the directory lists, and every one that lies between those. libarchive trusts
/// attributes and sizes, so that one changed byte would hide a member from it.
std::unique_ptr<Archive> open_zip(const Content& content);

}  // namespace wiremill::signature
