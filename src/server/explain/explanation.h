#pragma once

#include <boost/json/object.hpp>

#include "rules/amendments.h"
#include "server/explain/question.h"

namespace sluice::server {

/// Which rules and overrides apply, and what keeps each of the others out. docs/openapi.json has
/// the shape. It reads no counter.
boost::json::object explain(const Question& question, const Config& config,
                            const detail::Amendments& amendments);

}  // namespace sluice::server
