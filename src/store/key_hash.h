#pragma once

#include <absl/hash/hash.h>

#include "rules/check.h"

// Hashes for tables inside one process. They differ from run to run, so none may be stored.
namespace sluice::detail {

inline std::size_t key_hash(const std::string& key) { return absl::Hash<std::string>()(key); }

/// The same for any two requests on the same counters.
inline std::size_t keys_hash(const Checks& checks) {
  std::size_t hash = 0;
  for (const Check& check : checks) hash += key_hash(check.key);
  return hash;
}

}  // namespace sluice::detail
