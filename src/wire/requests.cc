#include "wire/requests.h"

#include <boost/json/monotonic_resource.hpp>

#include "wire/acquire_fields.h"
#include "wire/json_fields.h"

namespace sluice::wire {
namespace {

template <typename Take>
void read_body(std::string_view body, std::span<const std::string_view> known, Take take) {
  std::array<unsigned char, 2048> arena;  // NOLINT(*-member-init): only scratch space
  json::monotonic_resource memory(arena.data(), arena.size());
  read_fields(parse_object(body, &memory).get_object(), known, take);
}

/// For a body with one field, which is text.
std::string read_sole_text(std::string_view body, const char* field) {
  std::optional<std::string> text;
  read_body(body, Names<1>{field}, [&](std::string_view /*name*/, const json::value& value) {
    text = read_text(value, field);
  });
  return required(std::move(text), field);
}

}  // namespace

AcquireRequest read_acquire(std::string_view body) {
  AcquireRequest request;
  read_body(body, Names<5>{"attributes", "cost", "id", "hold", "max_wait_ms"},
            [&](std::string_view name, const json::value& value) {
              read_acquire_field(request, name, value);
            });
  return request;
}

SettleRequest read_settle(std::string_view body) {
  std::optional<std::string> ticket;
  Cost cost;
  bool success = true;
  bool throttled = false;
  bool abandoned = false;
  std::chrono::milliseconds pause{0};
  read_body(body, Names<6>{"ticket", "cost", "success", "abandoned", "throttled", "retry_after_ms"},
            [&](std::string_view name, const json::value& value) {
              if (name == "ticket") ticket = read_text(value, "ticket");
              if (name == "cost") cost = read_cost(value);
              if (name == "success") success = read_flag(value, "success");
              if (name == "abandoned") abandoned = read_flag(value, "abandoned");
              if (name == "throttled") throttled = read_flag(value, "throttled");
              if (name == "retry_after_ms") pause = read_milliseconds(value, "retry_after_ms");
            });
  if (pause.count() < 0) refuse("retry_after_ms", "must not be negative");
  if (pause.count() > 0 && !throttled) refuse("retry_after_ms", "needs \"throttled\": true");
  if (abandoned && (throttled || !success))
    refuse("abandoned", "is for a call whose outcome is not known, so not for a failure");
  const detail::Ending ending = abandoned ? detail::Ending::unseen : detail::ending_of(success);
  return {.ticket = required(std::move(ticket), "ticket"),
          .settlement = throttled
                            ? detail::Settlement::throttled(pause, std::move(cost))
                            : detail::Settlement{.actual = std::move(cost), .ending = ending}};
}

std::string read_renew(std::string_view body) { return read_sole_text(body, "ticket"); }

std::string read_cancel(std::string_view body) { return read_sole_text(body, "id"); }

ResetRequest read_reset(std::string_view body) {
  ResetRequest request;
  read_body(body, Names<2>{"attributes", "rules"},
            [&](std::string_view name, const json::value& value) {
              if (name == "attributes") {
                request.attributes = read_attributes(value);
                return;
              }
              if (!value.is_array() || value.get_array().empty()) {
                refuse("rules", "must be a list of one or more rule names");
              }
              for (const json::value& rule : value.get_array()) {
                request.rules.push_back(read_text(rule, "rules"));
              }
            });
  return request;
}

ExplainRequest read_explain(std::string_view body) {
  ExplainRequest request;
  read_body(body, Names<2>{"attributes", "request"},
            [&](std::string_view name, const json::value& value) {
              if (name == "attributes") {
                request.attributes = read_attributes(value);
                return;
              }
              request.raw = read_text(value, "request");
              if (request.raw.empty()) refuse("request", "is empty");
            });
  return request;
}

}  // namespace sluice::wire
