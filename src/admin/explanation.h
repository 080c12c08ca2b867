#pragma once

#include <boost/json/object.hpp>

#include "admin/settings.h"

namespace sluice::admin {

/// Prints an answer of /v1/explain, as JSON or for a person.
void print_explanation(const boost::json::object& answer, Format format);

/// The same for what the rules in a file make of the body of a request to that route.
void explain_from_file(const std::string& rules_file, const std::string& body, Format format);

}  // namespace sluice::admin
