#include "server/log/incidents.h"

#include <array>
#include <string>

#include "server/log/log.h"

namespace sluice::server {
namespace {

struct IncidentRecord {
  const LogLevel level;
  const char* const message;
  std::atomic<std::uint64_t> count = 0;
  LogSampler sampler;
};

IncidentRecord& record_of(Incident incident) {
  using enum LogLevel;
  static std::array<IncidentRecord, kIncidentKinds> records = {{
      {.level = info, .message = "the gateway hook refused a credential"},
      {.level = info, .message = "the proxy refused a credential"},
      {.level = warning, .message = "a caller lacks the right token"},
      {.level = warning, .message = "a request's Host was refused"},
      {.level = warning,
       .message = "a client's address cannot be read, so it may share its proxy's limits"},
      {.level = warning,
       .message = "a request was turned away, since the rules cannot be applied to it"},
      {.level = error, .message = "the keys for tokens could not be fetched"},
  }};
  return records.at(static_cast<std::size_t>(incident));
}

}  // namespace

void report(Incident incident, std::string_view cause) {
  IncidentRecord& record = record_of(incident);
  ++record.count;
  if (const std::int64_t count = record.sampler.count(); count > 0)
    log(record.level, record.message, {{"cause", cause}, {"stands_for", std::to_string(count)}});
}

std::uint64_t count_of(Incident incident) { return record_of(incident).count; }

}  // namespace sluice::server
