#pragma once

#include <vector>

#include "limiter/decide/stage.h"

namespace sluice::detail {

/// Gets the place of the alternative that the verdict is about.
using ChoiceDone = absl::AnyInvocable<void(std::size_t place, Verdict&&)>;

/// Decides a request that can go one of several ways, each with checks of its own. It admits the
/// first that has room, and charges none of the others. If all are full and the request may wait,
/// it stands in line for each of them, and the first to admit it wins.
///
/// A denial is that of the alternative that will have room soonest. Its attempts are left for the
/// caller to count. `request` gives the times and options, and must have no id.
void admit_first(const Context& context, Stage& stage, Request request,
                 std::vector<Checks> alternatives, ChoiceDone done);

}  // namespace sluice::detail
