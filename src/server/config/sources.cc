#include "server/config/sources.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include "rules/bounds.h"
#include "rules/keys.h"
#include "rules/scalars.h"

namespace sluice::server {
namespace {

using detail::Words;
using detail::YamlField;

constexpr std::size_t kMaxSources = 32;

void read_path_pattern(AttributeSource& source, const YamlField& field) {
  if (field.is_map() || !field.text().starts_with('/'))
    field.fail("must be a path in quotes, like '/projects/{project}'");
  std::vector<std::size_t> captures;
  std::optional<std::size_t> own;
  const std::string path = field.text();
  field.count_bytes(static_cast<std::size_t>(std::ranges::count(path, '/')) * sizeof(std::string));
  source.segments = absl::StrSplit(path, '/', absl::SkipEmpty());
  static const RE2 in_braces(R"(\{([^{}]*)\})");
  static const RE2 after_colon(":(.+)");
  for (std::size_t i = 0; i < source.segments.size(); ++i) {
    std::string name;
    if (RE2::FullMatch(source.segments[i], in_braces, &name) ||
        RE2::FullMatch(source.segments[i], after_colon, &name)) {
      captures.push_back(i);
      if (name == source.attribute) own = i;
      source.segments[i] = "*";
    } else if (source.segments[i] != "*" &&
               source.segments[i].find_first_of("{}*") != std::string::npos) {
      field.fail("can have {name} or * only as a whole segment");
    }
  }
  if (!own && captures.size() != 1)
    field.fail("must mark the value's segment as {" + source.attribute + "}");
  source.captured = own.value_or(captures.front());
}

AttributeSource read_source(const std::string& attribute, const YamlField& field) {
  using Kind = AttributeSource::Kind;
  constexpr Words<6> kFields = {"header", "query", "cookie", "path", "claim", "secret"};
  AttributeSource source{.attribute = attribute};
  std::optional<bool> secret;
  int places = 0;
  for (const auto& [name, value] : field.fields(kFields)) {
    if (name == "secret") {
      secret = value.parsed(detail::parse_flag);
      continue;
    }
    ++places;
    source.kind = static_cast<Kind>(std::ranges::find(kFields, name) - kFields.begin());
    if (source.kind == Kind::path) {
      read_path_pattern(source, value);
    } else {
      source.name = source.kind == Kind::header ? read_header_name(value) : value.text();
    }
  }
  if (places != 1) field.fail("needs exactly one of header, query, cookie, path and claim");
  const bool likely =
      source.kind == Kind::cookie || (source.kind != Kind::claim && looks_secret(source.name));
  // Keys hide such an attribute's value anyway, wherever it came from.
  source.secret = secret.value_or(likely) && !detail::is_secret(attribute);
  return source;
}

}  // namespace

const AttributeSource* find_source(std::span<const AttributeSource> sources,
                                   std::string_view attribute) {
  const auto found = std::ranges::find(sources, attribute, &AttributeSource::attribute);
  return found == sources.end() ? nullptr : &*found;
}

void check_attribute_name(const std::string& name, const YamlField& field) {
  if (std::ranges::count(kSupplied, name) > 0)
    field.fail("is an attribute that Sluice supplies; choose another name");
  if (name.empty() || name.size() > detail::kMaxNameBytes)
    field.fail("needs a name of 1 to 128 bytes");
}

bool is_header_name(std::string_view text) {
  static const RE2 token(R"([\w!#$%&'*+.^`|~-]+)");
  return RE2::FullMatch(text, token);
}

std::string read_header_name(const YamlField& field) {
  if (!is_header_name(field.text())) field.fail("is not the name of a header");
  return field.text();
}

std::vector<AttributeSource> read_sources(const YamlField& section) {
  std::vector<AttributeSource> sources;
  for (const auto& [attribute, field] : section.entries()) {
    check_attribute_name(attribute, field);
    if (sources.size() == kMaxSources)
      field.fail("is one more than the 32 attributes that a file may declare");
    sources.push_back(read_source(attribute, field));
  }
  return sources;
}

bool looks_secret(std::string_view name) {
  static const RE2 words("(?i)authorization|cookie|api.?key|token|secret|password");
  return RE2::PartialMatch(name, words);
}

}  // namespace sluice::server
