#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <memory>

#include "server/envoy/messages.h"

namespace sluice::server {

/// One level of an envoyproxy/ratelimit configuration.
struct DescriptorNode {
  /// The domain and the levels down to here, as that service's metrics name them.
  std::string path;
  /// "file:line"
  std::string place;
  /// Whether the log has said that a cost of 0 keeps its limit from being reached.
  mutable std::atomic_flag has_warned_of_zero;
  /// "key_value", or "key" alone.
  std::string identity;
  std::optional<EnvoyLimit> limit;
  std::vector<std::string> replaces;
  bool unlimited = false;
  bool shadow = false;
  bool quota_mode = false;
  /// With share_threshold, the pattern that is counted in place of the value.
  std::optional<std::string> shared_value;

  std::map<std::string, std::unique_ptr<DescriptorNode>> children;
  /// Those with a * in their value, in file order.
  std::vector<const DescriptorNode*> wildcards;

  /// The node of the last entry, if each entry has one. Puts shared values into `entries`.
  const DescriptorNode* find(Descriptor::Entries& entries) const;
};

struct EnvoyDomains {
  std::map<std::string, DescriptorNode> by_name;
  /// One for each option that was read but has no effect here.
  std::vector<std::string> warnings;
};
using EnvoyDomainsPtr = std::shared_ptr<const EnvoyDomains>;

/// The file itself, or a folder's files in order, without hidden ones. Does not throw.
std::vector<std::filesystem::path> envoy_files(const std::filesystem::path& path);

/// With `merges`, a domain may come more than once. Throws ConfigError with the file, line and
/// field at fault.
EnvoyDomainsPtr load_envoy_domains(const std::filesystem::path& path, bool merges);

}  // namespace sluice::server
