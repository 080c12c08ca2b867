#pragma once

#include <string>

#include "rules/spec.h"

namespace sluice::detail {

/// The match as a rules file would have it, for messages. Long lists and texts are shortened.
std::string match_text(const MatchSpec& match);

}  // namespace sluice::detail
