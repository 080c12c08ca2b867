#include "replay/mapping.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <stdexcept>

#include "support/text.h"

namespace sluice::replay {

Mapping parse_mapping(std::string_view text) {
  const std::pair<std::string, std::string> sides =
      absl::StrSplit(std::string(text), absl::MaxSplits('=', 1));
  Mapping mapping{.name = sides.first, .fields = absl::StrSplit(sides.second, '+')};
  absl::StripAsciiWhitespace(&mapping.name);
  for (std::string& field : mapping.fields) absl::StripAsciiWhitespace(&field);
  if (mapping.name.empty() || std::ranges::count(mapping.fields, "") > 0) {
    throw std::invalid_argument(detail::in_quotes(text) +
                                " is not like user=auth.name or tokens=input+output");
  }
  return mapping;
}

}  // namespace sluice::replay
