#include "rules/route.h"

#include <re2/re2.h>

#include "support/text.h"

namespace sluice::detail {

namespace {

/// Removes the next segment that is not empty, and returns it without its ;parameters.
std::string_view take_segment(std::string_view& path) {
  while (!path.empty()) {
    std::string_view segment = take_until(path, '/');
    if (segment = take_until(segment, ';'); !segment.empty()) return segment;
  }
  return "";
}

}  // namespace

std::string route_form(std::string_view path) {
  if (!path.starts_with('/')) return "";
  std::string form = "/";
  for (std::string_view segment; !(segment = take_segment(path)).empty();)
    form.append(fold_case(segment)).append("/");
  return form;
}

std::string_view find_route_fault(std::string_view pattern) {
  static const RE2 partial_star(R"([^/]\*|\*[^/])");
  static const RE2 named_segment(R"(/[:<\[]|[{}])");
  if (!pattern.starts_with('/')) return "must start with a slash, like '/users/*/login'";
  if (pattern.find_first_of("?#") != std::string_view::npos)
    return "has a query or a fragment, which is no part of a path";
  if (RE2::PartialMatch(pattern, partial_star))
    return "can have * only as one whole segment; for anything else, use prefix or regex";
  if (RE2::PartialMatch(pattern, named_segment)) return "names a segment; write * in its place";
  if (pattern.ends_with('$') || pattern.find(", /") != std::string_view::npos ||
      pattern.find('|') != std::string_view::npos)
    return "must be one plain path; write several as a list, or use regex";
  return "";
}

bool is_same_segment(std::string_view wanted, std::string_view segment) {
  // Folding leaves a text at least a third of its length, so a long segment need not be folded.
  return segment == wanted ||
         (segment.size() <= 9 * wanted.size() && fold_case(segment) == fold_case(wanted));
}

bool fits_route(std::string_view pattern, std::string_view path) {
  if (!path.starts_with('/')) return false;
  for (std::string_view wanted; !(wanted = take_segment(pattern)).empty();) {
    const std::string_view segment = take_segment(path);
    if (segment.empty() || (wanted != "*" && !is_same_segment(wanted, segment))) return false;
  }
  return take_segment(path).empty();
}

}  // namespace sluice::detail
