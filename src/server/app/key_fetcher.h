#pragma once

#include <memory>
#include <thread>

#include "server/jwt/tokens.h"

namespace sluice::server {

/// Fetches the keys of a policy's `jwks_url` once, and throws std::runtime_error if that fails.
void fetch_keys_once(const JwtPolicy& policy);

/// Keeps them fresh from a thread of its own, for as long as it lives.
class KeyFetcher {
 public:
  explicit KeyFetcher(std::shared_ptr<const JwtPolicy> policy);

  [[nodiscard]] const std::shared_ptr<FetchedKeys>& keys() const { return policy_->fetched; }

 private:
  std::shared_ptr<const JwtPolicy> policy_;
  std::jthread thread_;
};

}  // namespace sluice::server
