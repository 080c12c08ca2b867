#pragma once

#include <string>
#include <string_view>

#include "replay/report.h"

namespace sluice::replay {

/// The CSS that the charts need, beyond the page's.
std::string_view timeline_chart_style();

/// A rule's admissions and denials over time, as HTML. It spans the whole trace, so that the
/// charts of different rules line up.
std::string timeline_chart(const RuleReport& rule, const Report& report);

}  // namespace sluice::replay
