#pragma once

#include <optional>
#include <string_view>

namespace sluice::replay {

/// A line in the common or combined format of nginx and Apache. What it lacks is empty.
struct AccessLine {
  std::string_view host;
  std::string_view address;
  std::string_view user;
  std::string_view time;
  std::string_view method;
  std::string_view target;
  std::string_view status;
  std::string_view referer;
  std::string_view user_agent;
};

/// Without `whole`, it stops after the time, which is all that most rules need.
std::optional<AccessLine> read_access_line(std::string_view line, bool whole);

}  // namespace sluice::replay
