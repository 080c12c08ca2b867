#include "server/routes/envoy_json.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "rules/scalars.h"
#include "support/text.h"

namespace sluice::server {
namespace {

namespace json = boost::json;

/// Proto3's JSON has each field under two names, and takes null for absent.
class Message {
 public:
  Message(const json::value& value, std::string_view what,
          std::initializer_list<std::string_view> names) {
    if (!value.is_object()) throw Refusal(400, fmt::format("{} must be a JSON object", what));
    for (const auto& field : value.get_object()) {
      const std::string name =
          absl::StrReplaceAll(absl::AsciiStrToLower(std::string(field.key())), {{"_", ""}});
      if (std::ranges::count(names, name) == 0)
        throw Refusal(
            400, fmt::format("{} has an unknown field {}", what, detail::in_quotes(field.key())));
      if (!field.value().is_null()) fields_[name] = &field.value();
    }
  }

  [[nodiscard]] const json::value* find(const std::string& name) const {
    return fields_.contains(name) ? fields_.at(name) : nullptr;
  }

  [[nodiscard]] std::string text(const std::string& name) const {
    const json::value* value = typed(name, json::kind::string);
    return value != nullptr ? std::string(value->get_string().subview()) : "";
  }
  [[nodiscard]] bool flag(const std::string& name) const {
    return typed(name, json::kind::bool_) != nullptr && find(name)->get_bool();
  }
  [[nodiscard]] std::span<const json::value> list(const std::string& name) const {
    const json::value* value = typed(name, json::kind::array);
    return value != nullptr ? std::span(value->get_array().data(), value->get_array().size())
                            : std::span<const json::value>();
  }

  template <typename Number>
  [[nodiscard]] std::optional<Number> number(const std::string& name) const {
    const json::value* value = find(name);
    if (value == nullptr) return std::nullopt;
    boost::system::error_code error;
    auto result = value->to_number<Number>(error);
    if (!error || (value->is_string() && absl::SimpleAtoi(text(name), &result))) return result;
    throw Refusal(400, fmt::format("{} must be a whole number from 0 to {}", name,
                                   std::numeric_limits<Number>::max()));
  }

 private:
  [[nodiscard]] const json::value* typed(const std::string& name, json::kind kind) const {
    const json::value* value = find(name);
    if (value != nullptr && value->kind() != kind)
      throw Refusal(400,
                    fmt::format("{} must be of type {}", name, std::string_view(to_string(kind))));
    return value;
  }

  std::map<std::string, const json::value*> fields_;
};

EnvoyLimit read_override(const json::value& value) {
  const Message limit(value, "limit", {"requestsperunit", "unit"});
  const json::value* unit = limit.find("unit");
  const auto number =
      unit != nullptr && unit->is_string()
          ? static_cast<std::size_t>(
                std::ranges::find(kEnvoyUnitNames, detail::as_keyword(limit.text("unit"))) -
                kEnvoyUnitNames.begin())
          : limit.number<std::uint32_t>("unit").value_or(0);
  return {.requests_per_unit = limit.number<std::uint32_t>("requestsperunit").value_or(0),
          .unit = static_cast<EnvoyUnit>(number < kEnvoyUnitNames.size() ? number : 0)};
}

EnvoyRequest read_envoy_request(std::string_view body) {
  boost::system::error_code error;
  const json::value root = json::parse(body, error);
  if (error) throw Refusal(400, "the body is not valid JSON: " + error.message());
  const Message message(root, "the body", {"domain", "descriptors", "hitsaddend"});
  EnvoyRequest request{.domain = message.text("domain"),
                       .hits = message.number<std::uint32_t>("hitsaddend").value_or(0)};
  for (const json::value& item : message.list("descriptors")) {
    const Message fields(item, "a descriptor",
                         {"entries", "limit", "hitsaddend", "isnegativehits"});
    Descriptor& descriptor = request.descriptors.emplace_back(
        Descriptor{.hits = fields.number<std::uint64_t>("hitsaddend"),
                   .refund = fields.flag("isnegativehits")});
    if (const json::value* limit = fields.find("limit")) descriptor.limit = read_override(*limit);
    for (const json::value& pair : fields.list("entries")) {
      const Message entry(pair, "an entry", {"key", "value"});
      descriptor.entries.emplace_back(entry.text("key"), entry.text("value"));
    }
  }
  return request;
}

/// Zero values are left out, as proto3 has it.
json::object write_status(const DescriptorStatus& status) {
  json::object out{{"code", status.over_limit ? "OVER_LIMIT" : "OK"}};
  if (status.limit) {
    json::object& limit = out["currentLimit"].emplace_object();
    const std::string unit(kEnvoyUnitNames.at(static_cast<std::size_t>(status.limit->unit)));
    if (status.limit->requests_per_unit > 0)
      limit["requestsPerUnit"] = status.limit->requests_per_unit;
    if (status.limit->unit != EnvoyUnit::unknown) limit["unit"] = absl::AsciiStrToUpper(unit);
    if (!status.limit->name.empty()) limit["name"] = status.limit->name;
  }
  if (status.remaining > 0) out["limitRemaining"] = status.remaining;
  if (status.limit) out["durationUntilReset"] = fmt::format("{}s", status.seconds_to_reset);
  return out;
}

Response write_envoy_reply(const EnvoyReply& reply) {
  if (!reply.error.empty())
    return {.status = reply.status,
            .content_type = "text/plain; charset=utf-8",
            .body = reply.error + "\n"};
  json::object out{{"overallCode", reply.status == 200 ? "OK" : "OVER_LIMIT"}};
  json::array& statuses = out["statuses"].emplace_array();
  for (const DescriptorStatus& status : reply.statuses) statuses.emplace_back(write_status(status));
  return {.status = reply.status, .headers = reply.headers, .body = json::serialize(out)};
}

}  // namespace

void add_envoy_routes(Router& router, const EnvoyService& envoy) {
  router.add(
      "POST", "/json", Audience::clients,
      [&](const ExchangePtr& exchange) {
        const auto answer = [exchange](const EnvoyReply& reply) {
          exchange->respond_with([reply] { return write_envoy_reply(reply); });
        };
        try {
          envoy.decide(read_envoy_request(exchange->body()), exchange->hung_up(), answer);
        } catch (const Refusal& refusal) {
          answer({.status = refusal.status, .error = refusal.what()});
        }
      },
      kMaxEnvoyMessageBytes);
  router.add("GET", "/healthcheck", Audience::anyone, [&](const ExchangePtr& exchange) {
    const bool healthy = envoy.service.api.is_ready() && !envoy.service.leaving;
    exchange->respond(
        {.status = healthy ? 200 : 500, .content_type = "text/plain", .body = healthy ? "OK" : ""});
  });
}

}  // namespace sluice::server
