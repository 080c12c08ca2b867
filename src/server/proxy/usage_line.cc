#include "server/proxy/usage_line.h"

#include <fmt/format.h>

#include <algorithm>

#include "rules/keys.h"
#include "server/forms/targets.h"
#include "server/identity/identify.h"
#include "support/access.h"
#include "support/append.h"
#include "support/crypto.h"
#include "wire/replies.h"

namespace sluice::server {

std::string usage_line(const UsageRecord& record, const Head& request) {
  // As nginx logs it.
  constexpr int kClientLeft = 499;
  std::vector<std::string> credentials = query_values(request.target(), "key");
  for (const std::string_view key : presented_keys(request)) credentials.emplace_back(key);
  credentials.emplace_back(record.attributes.find("api_key").value_or(""));
  std::string line = absl::FormatTime(R"({"time":"%Y-%m-%dT%H:%M:%E6SZ","attributes":{)",
                                      record.time, absl::UTCTimeZone());
  std::string_view comma;
  for (const auto& [name, value] : detail::Access::data(record.attributes)) {
    // A short placeholder for a key may equal a team's or a model's name, which must stay readable.
    const bool is_credential = value.size() >= 16 && std::ranges::count(credentials, value) > 0;
    detail::append_all(
        line, std::exchange(comma, ","), wire::json_string(name), ":",
        wire::json_string(detail::is_secret(name) || is_credential ? "#" + detail::digest(value)
                                                                   : value));
  }
  comma = R"(},"cost":{)";
  for (const auto& [unit, amount] : detail::Access::data(record.cost))
    detail::append_all(line, std::exchange(comma, ","), wire::json_string(unit), ":", amount);
  line += fmt::format(R"(}},"status":{},"estimated":{})",
                      record.status == 0 ? kClientLeft : record.status, record.estimated);
  if (!record.refused_by.empty())
    line += R"(,"refused_by":)" + wire::json_string(record.refused_by);
  return line + "}\n";
}

}  // namespace sluice::server
