#include "server/http/head.h"

#include <absl/strings/ascii.h>

namespace sluice::server {

std::string_view trimmed(std::string_view text) {
  const absl::string_view inner =
      absl::StripAsciiWhitespace(absl::string_view(text.data(), text.size()));
  return {inner.data(), inner.size()};
}

std::string_view without_bearer(std::string_view value) {
  constexpr std::size_t kScheme = 6;
  const bool bearer = equal_ignoring_case(value.substr(0, kScheme), "bearer") &&
                      value.find_first_of(" \t") == kScheme;
  return bearer ? trimmed(value.substr(kScheme)) : value;
}

void Head::start(std::string_view method, std::string_view target) {
  text_.assign(method).append(target);
  method_end_ = method.size();
  target_end_ = text_.size();
  fields_.clear();
  had_absolute_target = false;
}

void Head::start_request(std::string_view method, std::string_view target) {
  const std::size_t mark = target.starts_with('/') ? std::string_view::npos : target.find("://");
  const std::string_view scheme = mark == std::string_view::npos ? "" : target.substr(0, mark);
  if (!equal_ignoring_case(scheme, "http") && !equal_ignoring_case(scheme, "https")) {
    start(method, target);
    return;
  }
  target.remove_prefix(mark + 3);
  const std::string_view authority = target.substr(0, target.find_first_of("/?#"));
  target.remove_prefix(authority.size());
  start(method, target.starts_with('/') ? std::string(target) : "/" + std::string(target));
  add("Host", authority.substr(authority.rfind('@') + 1));
  had_absolute_target = true;
}

void Head::add(std::string_view name, std::string_view value) {
  const std::size_t at = text_.size();
  text_.append(name).append(value);
  fields_.push_back({.name = at, .value = at + name.size(), .end = text_.size()});
}

std::optional<std::string_view> Head::find(std::string_view name) const {
  for (const Field& field : fields_) {
    if (equal_ignoring_case(view(field.name, field.value), name))
      return view(field.value, field.end);
  }
  return std::nullopt;
}

absl::InlinedVector<std::string_view, 2> Head::all(std::string_view name) const {
  absl::InlinedVector<std::string_view, 2> values;
  for_each([&](std::string_view own, std::string_view value) {
    if (equal_ignoring_case(own, name)) values.push_back(value);
  });
  return values;
}

}  // namespace sluice::server
