#pragma once

#include <map>
#include <mutex>
#include <string>

#include "limiter/decide/context.h"

namespace sluice::detail {

/// Whether the check's rule has `on_failure: allow`. A cost that could never pass needs no store to
/// be denied, and is not let through.
bool is_let_through(const Check& check);

/// Counts what each rule with `on_failure: allow` has let through in the present outage.
/// Thread-safe.
class Allowances {
 public:
  explicit Allowances(const Context& context) : context_(context) {}

  /// False if one of the rules has let through all that it may.
  bool take(const Checks& checks, std::int64_t count);
  void put_back(const Checks& checks);

 private:
  struct Allowance {
    std::uint64_t recoveries = 0;
    Micros began = 0;
    Micros last_asked = 0;
    std::int64_t used = 0;
    bool reported = false;
  };

  const Context& context_;
  std::mutex mutex_;
  std::map<std::string, Allowance> by_rule_;
};

}  // namespace sluice::detail
