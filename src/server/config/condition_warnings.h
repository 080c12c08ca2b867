#pragma once

#include <string>
#include <vector>

#include "server/config/config.h"

// Finds rules that load, but would limit nothing. `places` has the "file:line" of each rule.
namespace sluice::server {

/// Whether the rule's conditions let in requests with this `via`.
bool may_apply_via(const detail::CompiledRule& rule, std::string_view via);

/// Adds to the file's warnings those that hold whichever ways in are used.
void add_condition_warnings(Config& config, std::string_view file,
                            const std::vector<std::string>& places);

/// The rules that read an attribute which no request at the hook ("auth") or the proxy has. They
/// may be meant for other callers, so this matters only once that way in is used.
std::vector<std::string> find_absent_attributes(const Config& config, std::string_view via,
                                                const std::vector<std::string>& places);

}  // namespace sluice::server
