#include "server/envoy/domains.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "rules/scalars.h"
#include "rules/yaml_file.h"
#include "server/http/head.h"
#include "sluice/error.h"

namespace sluice::server {
namespace {

namespace fs = std::filesystem;
using detail::YamlField;

// That service accepts any of its keys at any level.
constexpr detail::Words<16> kEnvoyKeys = {"domain",
                                          "descriptors",
                                          "key",
                                          "value",
                                          "rate_limit",
                                          "shadow_mode",
                                          "quota_mode",
                                          "detailed_metric",
                                          "value_to_metric",
                                          "share_threshold",
                                          "metadata",
                                          "unit",
                                          "requests_per_unit",
                                          "unlimited",
                                          "name",
                                          "replaces"};

bool fits_pattern(std::string_view pattern, std::string_view text) {
  const std::string_view start = take_until(pattern, '*');
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  while (pattern.find('*') != std::string_view::npos) {
    const std::string_view middle = take_until(pattern, '*');
    const std::size_t at = text.find(middle);
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + middle.size());
  }
  return text.ends_with(pattern);
}

/// The fields of one mapping that its level uses. Each of the others earns a warning.
class Level {
 public:
  Level(const YamlField& field, std::initializer_list<std::string_view> used,
        std::vector<std::string>& warnings) {
    for (const auto& [name, value] : field.fields(kEnvoyKeys)) {
      if (std::ranges::count(used, name) == 0) {
        const bool unsupported = name == "metadata" || name.ends_with("_metric");
        warnings.push_back(fmt::format(
            "{}: {} {}", value.place(), name,
            unsupported ? "is not supported, and has no effect" : "has no effect at this level"));
      } else if (!value.is_null()) {
        fields_.emplace(name, value);
      }
    }
  }

  [[nodiscard]] const YamlField* find(const std::string& name) const {
    return fields_.contains(name) ? &fields_.at(name) : nullptr;
  }
  [[nodiscard]] std::string text(const std::string& name) const {
    return fields_.contains(name) ? fields_.at(name).text() : "";
  }
  [[nodiscard]] bool flag(const std::string& name) const {
    return fields_.contains(name) && fields_.at(name).parsed(detail::parse_flag);
  }
  [[nodiscard]] std::vector<YamlField> list(const std::string& name) const {
    return fields_.contains(name) ? fields_.at(name).items() : std::vector<YamlField>();
  }

 private:
  std::map<std::string, YamlField> fields_;
};

void read_rate_limit(DescriptorNode& node, const YamlField& field,
                     std::vector<std::string>& warnings) {
  const Level level(field, {"unit", "requests_per_unit", "unlimited", "name", "replaces"},
                    warnings);
  EnvoyLimit& limit = node.limit.emplace(EnvoyLimit{.name = level.text("name")});
  node.unlimited = level.flag("unlimited");
  if (!level.text("unit").empty()) {
    limit.unit = static_cast<EnvoyUnit>(
        level.find("unit")->choice(std::span(kEnvoyUnitNames).subspan(1)) + 1);
  }
  if (node.unlimited != (limit.unit == EnvoyUnit::unknown)) {
    field.fail_below("unit", node.unlimited ? "contradicts unlimited; remove one"
                                            : "is missing; add one, like unit: minute");
  }
  if (const YamlField* requests = level.find("requests_per_unit")) {
    const detail::Amount amount = requests->parsed(detail::parse_amount);
    if (!std::in_range<std::uint32_t>(amount)) requests->fail("must be at most 4294967295");
    limit.requests_per_unit = static_cast<std::uint32_t>(amount);
  }
  for (const YamlField& item : level.list("replaces")) {
    const std::string& name =
        node.replaces.emplace_back(Level(item, {"name"}, warnings).text("name"));
    if (name.empty() || name == limit.name) item.fail("must have the name of another rate_limit");
  }
}

void read_descriptors(DescriptorNode& parent, const Level& above,
                      std::vector<std::string>& warnings) {
  for (const YamlField& field : above.list("descriptors")) {
    const Level level(field,
                      {"key", "value", "rate_limit", "descriptors", "shadow_mode", "quota_mode",
                       "share_threshold"},
                      warnings);
    const std::string value = level.text("value");
    if (level.text("key").empty()) field.fail_below("key", "is missing");
    auto node = std::make_unique<DescriptorNode>();
    node->identity = level.text("key") + (value.empty() ? "" : "_" + value);
    node->path = parent.path + "." + node->identity;
    field.count_bytes(node->path.size());
    node->place = field.place();
    node->shadow = level.flag("shadow_mode");
    node->quota_mode = level.flag("quota_mode");
    const bool wildcard = value.find('*') != std::string::npos;
    if (level.flag("share_threshold")) node->shared_value = value;
    if (node->shared_value && !wildcard)
      field.fail_below("share_threshold", "needs a * in the value");
    if (const YamlField* limit = level.find("rate_limit")) read_rate_limit(*node, *limit, warnings);
    read_descriptors(*node, level, warnings);
    if (parent.children.contains(node->identity))
      field.fail("is a duplicate: an earlier descriptor has the same key and value");
    if (wildcard) parent.wildcards.push_back(node.get());
    parent.children[node->identity].swap(node);
  }
}

void read_domains(EnvoyDomains& domains, const fs::path& file, bool merges) {
  detail::YamlSource source{.name = file.string(), .max_depth = 72};
  for (const YamlField& root : detail::all_documents(detail::read_small_file(file), source)) {
    const Level level(root, {"domain", "descriptors"}, domains.warnings);
    const std::string name = level.text("domain");
    if (name.empty()) root.fail_below("domain", "is missing");
    if (domains.by_name.contains(name) && !merges) {
      root.fail_below("domain",
                      "is a duplicate: another file or document has it too; join them, or pass "
                      "--envoy-merge-domains");
    }
    DescriptorNode& domain = domains.by_name[name];
    domain.path = name;
    read_descriptors(domain, level, domains.warnings);
  }
}

}  // namespace

const DescriptorNode* DescriptorNode::find(Descriptor::Entries& entries) const {
  const DescriptorNode* node = this;
  for (auto& [key, value] : entries) {
    const std::string wanted = fmt::format("{}_{}", key, value);
    const auto named = [&](const std::string& name) {
      return node->children.contains(name) ? node->children.at(name).get() : nullptr;
    };
    const DescriptorNode* next = named(wanted);
    for (const DescriptorNode* wildcard : node->wildcards) {
      if (next == nullptr && fits_pattern(wildcard->identity, wanted)) next = wildcard;
    }
    node = next != nullptr ? next : named(key);
    if (node == nullptr) break;
    if (node->shared_value) value = *node->shared_value;
  }
  return node;
}

std::vector<fs::path> envoy_files(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return {path};
  std::vector<fs::path> files;
  for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    // Kubernetes keeps the real files in hidden folders, and links to them.
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (std::error_code ignored; !entry->is_directory(ignored)) {
      files.push_back(entry->path());
    }
  }
  std::ranges::sort(files);
  return files;
}

EnvoyDomainsPtr load_envoy_domains(const fs::path& path, bool merges) {
  auto domains = std::make_shared<EnvoyDomains>();
  for (const fs::path& file : envoy_files(path)) {
    const std::string extension = detail::as_keyword(file.extension().string());
    if (file == path || extension == ".yaml" || extension == ".yml" || extension.empty()) {
      read_domains(*domains, file, merges);
    } else {
      domains->warnings.push_back(file.string() +
                                  ": skipped, since its name does not end in .yaml or .yml");
    }
  }
  if (domains->by_name.empty())
    throw ConfigError("", path.string() + ": the folder has no .yaml files");
  return domains;
}

}  // namespace sluice::server
