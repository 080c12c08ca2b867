#pragma once

#include <string>
#include <string_view>

#include "store/operation.h"
#include "store/redis/protocol/resp.h"
#include "store/redis/protocol/script.h"

// An Aside as Redis gets it and answers it. Each has a short script of its own, or is a plain
// command.
namespace sluice::detail {

std::string aside_command(const Aside& aside, const Scripts& scripts, std::string_view key_prefix);

/// For a reply that is not an error. Only a script tells the time. After a scan, SomeKeys::next is
/// on the same server or nothing.
Result read_aside_reply(const Aside& aside, Reply reply, std::string_view key_prefix);

}  // namespace sluice::detail
