#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "support/top_keys.h"

namespace sluice::server {

/// The keys denied most often in the last five to ten minutes. Thread-safe.
class DeniedKeys {
 public:
  struct Entry {
    std::string rule;
    /// Of the counter.
    std::string key;
    std::int64_t denials = 0;
  };

  void add(std::string_view rule, std::string_view key);
  std::vector<Entry> top(std::size_t count);

 private:
  static constexpr std::size_t kCapacity = 1024;

  void age();

  std::mutex mutex_;
  std::int64_t period_ = 0;
  detail::TopKeys present_{kCapacity};
  detail::TopKeys earlier_{kCapacity};
};

}  // namespace sluice::server
