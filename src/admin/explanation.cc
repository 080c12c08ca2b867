#include "admin/explanation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <iostream>

#include "admin/cells.h"
#include "admin/fields.h"
#include "admin/listing.h"
#include "replay/phrases.h"
#include "rules/yaml_file.h"
#include "server/app/key_fetcher.h"
#include "server/explain/explanation.h"
#include "wire/requests.h"

namespace sluice::admin {
namespace {

template <typename Visit>
void for_each_object(const json::object& item, std::string_view list, Visit visit) {
  for (const json::value& entry : list_in(item, list)) {
    if (entry.is_object()) visit(entry.get_object());
  }
}

std::string obstacles_text(const json::object& item) {
  std::vector<std::string> messages;
  for_each_object(item, "kept_out_by", [&](const json::object& entry) {
    messages.push_back(text_in(entry, "message"));
  });
  return fmt::to_string(fmt::join(messages, "; "));
}

std::string numbers_text(const json::object& rule) {
  std::string text = fmt::format("{} {}", text_in(rule, "limit"), text_in(rule, "unit"));
  if (const auto window = number_in(rule, "window_ms")) {
    text += " per " + replay::span_text(*window * 1000);
  } else {
    text +=
        rule.contains("months") ? fmt::format(" per {}mo", text_in(rule, "months")) : " at once";
  }
  if (rule.contains("burst") && text_in(rule, "burst") != text_in(rule, "limit"))
    text += ", burst " + text_in(rule, "burst");
  const std::string key = text_in(rule, "key");
  text += key.empty() ? ", shared by all" : ", for " + key;
  if (rule.contains("path")) text += ", with the path read as " + text_in(rule, "path");
  return flag_in(rule, "shadow") ? text + ", as a shadow" : text;
}

void print_line(int depth, const std::string& text) {
  std::cout << fmt::format("{:{}}{}\n", "", 2 * depth, printable(text));
}

void print_applying(const json::object& rule) {
  print_line(1, fmt::format("{}: {}", text_in(rule, "name"), numbers_text(rule)));
  const std::string source = text_in(rule, "limit_source");
  if (source == "stored") print_line(2, "the limit is a stored override");
  if (source == "limit_from") print_line(2, "the limit comes from the attribute in limit_from");
  if (rule.contains("credit"))
    print_line(2, "the limit includes a credit of " + text_in(rule, "credit"));
  if (rule.contains("lacks_limit_from"))
    print_line(
        2, fmt::format("limit_from needs {}, which is missing", text_in(rule, "lacks_limit_from")));
  for_each_object(rule, "overrides", [](const json::object& entry) {
    print_line(
        2, fmt::format(
               "overrides[{}] {}", text_in(entry, "index"),
               flag_in(entry, "applies") ? "applies" : "does not apply: " + obstacles_text(entry)));
  });
  if (rule.contains("overrides_not_shown"))
    print_line(2, text_in(rule, "overrides_not_shown") + " more overrides do not apply");
}

}  // namespace

void print_explanation(const json::object& answer, Format format) {
  if (format == Format::json) {
    print_line(0, json::serialize(answer));
    return;
  }
  if (!attributes_in(answer).empty()) print_line(0, "Attributes: " + attributes_text(answer));
  if (answer.contains("refusal"))
    print_line(0, "The request is refused with " + text_in(answer, "refusal"));
  if (flag_in(answer, "banned"))
    print_line(0, "A ban denies the request before any rule is asked.");
  std::vector<const json::object*> applying;
  std::vector<const json::object*> others;
  for_each_object(answer, "rules", [&](const json::object& rule) {
    (flag_in(rule, "applies") ? applying : others).push_back(&rule);
  });
  if (applying.empty() && !answer.contains("refusal")) print_line(0, "No rule applies.");
  if (!applying.empty()) print_line(0, "These rules apply:");
  for (const json::object* rule : applying) print_applying(*rule);
  if (!others.empty()) print_line(0, "These rules do not:");
  for (const json::object* rule : others)
    print_line(1, fmt::format("{}: {}", text_in(*rule, "name"), obstacles_text(*rule)));
}

void explain_from_file(const std::string& rules_file, const std::string& body, Format format) {
  const wire::ExplainRequest request = wire::read_explain(body);
  // Only a raw request has credentials to check.
  const server::ConfigPtr config = server::parse_config(
      detail::read_small_file(rules_file), rules_file,
      request.raw.empty() ? server::Credentials::skip : server::Credentials::read);
  for (const std::string& warning : config->warnings) std::cerr << warning << '\n';
  if (config->jwt && config->jwt->fetched) server::fetch_keys_once(*config->jwt);
  print_explanation(
      server::explain(server::read_question(request.attributes, request.raw, *config, {}), *config,
                      detail::Amendments::none()),
      format);
}

}  // namespace sluice::admin
