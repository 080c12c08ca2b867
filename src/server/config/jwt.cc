#include "server/config/jwt.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/url/parse.hpp>
#include <cstdlib>

#include "rules/scalars.h"
#include "rules/yaml_file.h"
#include "server/config/sources.h"

namespace sluice::server {
namespace {

using detail::YamlField;

constexpr std::size_t kMaxKeySources = 8;

std::vector<std::string> read_texts(const YamlField& field) {
  std::vector<std::string> texts;
  for (const YamlField& item : field.items()) texts.push_back(item.text());
  if (texts.empty()) field.fail("has no value; give one, or remove it");
  return texts;
}

const SignatureAlgorithm* read_algorithm(const YamlField& field) {
  std::vector<std::string_view> names;
  for (const SignatureAlgorithm& algorithm : kSignatureAlgorithms) {
    if (detail::as_keyword(algorithm.name) == detail::as_keyword(field.text())) return &algorithm;
    names.push_back(algorithm.name);
  }
  field.fail(fmt::format("must be one of {}", fmt::join(names, ", ")));
}

class KeyReader {
 public:
  KeyReader(JwtPolicy& policy, std::filesystem::path folder, std::vector<std::string>& warnings)
      : policy_(policy), folder_(std::move(folder)), warnings_(warnings) {}

  void read(std::string_view name, const YamlField& field) {
    if (name == "jwks_url") read_url(field);
    if (name != "jwks_file" && !name.starts_with("key_")) return;
    for (const YamlField& item : field.items()) {
      if (++sources_ > kMaxKeySources) item.fail("is one more than the 8 keys that jwt may have");
      item.parsed([&](const std::string& source) {
        if (name == "key_env") add_material(variable(source), item);
        if (name == "key_file") add_material(detail::read_secret_file(file(source)), item);
        if (name != "jwks_file") return;
        std::ranges::move(read_jwks(detail::read_small_file(file(source)), policy_.algorithm),
                          std::back_inserter(policy_.keys));
      });
    }
  }

 private:
  static std::string variable(const std::string& name) {
    const char* const value =
        std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): nothing sets any
    if (value == nullptr) throw std::invalid_argument("names a variable that is not set");
    return value;
  }

  const std::filesystem::path& file(const std::string& name) {
    return policy_.key_files.emplace_back(folder_ / name);
  }

  void warn(const YamlField& field, std::string_view complaint) {
    warnings_.push_back(fmt::format("{}: jwt: {}", field.place(), complaint));
  }

  void read_url(const YamlField& field) {
    const UpstreamUrl url = field.parsed(parse_jwks_url);
    if (policy_.algorithm != nullptr && policy_.algorithm->takes_secret())
      field.fail("gives public keys, which HS256 cannot use; remove algorithm");
    const bool is_local = url.host == "localhost" || url.host == "::1" ||
                          detail::Network::parse("127.0.0.0/8")->contains(url.host);
    if (!url.secure && !is_local)
      warn(field, "whoever is on the way to an http jwks_url can forge tokens; use https");
    policy_.jwks_url = field.text();
    policy_.fetched = std::make_shared<FetchedKeys>();
  }

  void add_material(const std::string& material, const YamlField& field) {
    const SignatureAlgorithm* const algorithm = policy_.algorithm;
    if (algorithm->takes_secret()) {
      policy_.keys.push_back({.algorithms = {algorithm}, .key = SignatureKey(material)});
      return;
    }
    const std::vector<SignatureKey> keys = read_pem_keys(material);
    if (std::ranges::none_of(keys, [&](const SignatureKey& key) { return key.suits(*algorithm); }))
      field.fail(key_needed_by(*algorithm));
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (!keys[i].suits(*algorithm)) {
        warn(field, fmt::format("key {} is not used: {}", i + 1, key_needed_by(*algorithm)));
        continue;
      }
      if (algorithm->name == "ES256" && keys[i].curve() != "prime256v1") {
        warn(field,
             fmt::format("key {} is on the curve {}, but {}; other programs refuse its tokens",
                         i + 1, keys[i].curve(), key_needed_by(*algorithm)));
      }
      policy_.keys.push_back({.algorithms = {algorithm}, .key = keys[i]});
    }
  }

  JwtPolicy& policy_;
  std::filesystem::path folder_;
  std::vector<std::string>& warnings_;
  std::size_t sources_ = 0;
};

}  // namespace

UpstreamUrl parse_jwks_url(std::string_view text) {
  const auto url = boost::urls::parse_uri(text);
  try {
    UpstreamUrl parts = parse_upstream_url(url ? std::string_view(url->encoded_origin()) : "");
    parts.base_path = std::string(url->encoded_target());
    if (!parts.base_path.starts_with('/')) parts.base_path.insert(0, "/");
    return parts;
  } catch (const std::invalid_argument&) {
    throw std::invalid_argument(
        "must be like https://id.example.com/.well-known/jwks.json, without a user");
  }
}

JwtPolicy read_jwt(const YamlField& section, const std::filesystem::path& folder,
                   std::vector<std::string>& warnings) {
  JwtPolicy policy;
  const auto fields =
      section.fields(detail::Words<10>{"algorithm", "key_file", "key_env", "jwks_url", "jwks_file",
                                       "issuer", "audience", "leeway", "header", "required"});
  if (const YamlField* pinned = find_field(fields, "algorithm"))
    policy.algorithm = read_algorithm(*pinned);
  KeyReader keys(policy, folder, warnings);
  for (const auto& [name, value] : fields) {
    if (name.starts_with("key_") && policy.algorithm == nullptr)
      section.fail_below("algorithm", "is missing; give one like HS256, RS256 or ES256");
    keys.read(name, value);
    if (name == "issuer") policy.issuers = read_texts(value);
    if (name == "audience") policy.audiences = read_texts(value);
    if (name == "leeway") policy.leeway = value.parsed(detail::parse_duration);
    if (name == "header") policy.header = read_header_name(value);
    if (name == "required") policy.required = value.parsed(detail::parse_flag);
  }
  if (policy.keys.empty() && !policy.fetched)
    section.fail("needs keys, in jwks_url, jwks_file, key_file or key_env");
  return policy;
}

}  // namespace sluice::server
