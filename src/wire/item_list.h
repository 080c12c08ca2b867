#pragma once

#include <boost/json/object.hpp>
#include <functional>
#include <string_view>

namespace sluice::wire {

/// Hands `take` each object of a body that is one object, a list of them, or a page: {"items":
/// [...]}. Only one is in memory at a time. Throws BadRequest; among several items, its field
/// starts with the index, as in "[3].limit".
void read_items(std::string_view body, const std::function<void(const boost::json::object&)>& take);

}  // namespace sluice::wire
