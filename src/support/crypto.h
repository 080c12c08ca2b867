#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace sluice::detail {

std::string sha256(std::string_view bytes);

/// The first 128 bits of the SHA-256 of `bytes`, as 22 characters of base64url.
std::string digest(std::string_view bytes);

std::string random_bytes(std::size_t count);

/// Compares in a time that reveals nothing about the secret.
bool same_secret(std::string_view given, std::string_view secret);

std::string to_base64url(std::string_view bytes);
std::optional<std::string> from_base64url(std::string_view text);

}  // namespace sluice::detail
