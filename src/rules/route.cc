#include "rules/route.h"

#include <re2/re2.h>

#include "support/text.h"

namespace sluice::detail {

std::string route_form(std::string_view path) {
  if (!path.starts_with('/')) return "";
  std::string form = "/";
  while (!path.empty()) {
    std::string_view segment = take_until(path, '/');
    segment = take_until(segment, ';');
    if (!segment.empty()) form.append(fold_case(segment)).append("/");
  }
  return form;
}

std::string_view find_route_fault(std::string_view pattern) {
  static const RE2 partial_star(R"([^/]\*|\*[^/])");
  static const RE2 named_segment(R"(/[:{<])");
  if (!pattern.starts_with('/')) return "must start with a slash, like '/users/*/login'";
  if (pattern.find_first_of("?#") != std::string_view::npos)
    return "has a query or a fragment, which is no part of a path";
  if (RE2::PartialMatch(pattern, partial_star))
    return "can have * only as one whole segment; for anything else, use prefix or regex";
  if (RE2::PartialMatch(pattern, named_segment)) return "names a segment; write * in its place";
  return "";
}

bool fits_route(std::string_view pattern, std::string_view path) {
  while (!pattern.empty() && !path.empty()) {
    const std::string_view wanted = take_until(pattern, '/');
    if (wanted != take_until(path, '/') && wanted != "*") return false;
  }
  return pattern.empty() && path.empty();
}

}  // namespace sluice::detail
