#pragma once

#include <cmath>

#include "tests/support/teams.h"

// What `fair` and `adapt` must achieve on two instances. The simulation holds them to it, and the
// benchmark measures the same on a real Redis.
namespace sluice::test {

struct Measured {
  std::string what;
  double value = 0;
  double least = -HUGE_VAL;
  double most = HUGE_VAL;
};

struct SharingTarget {
  std::string name;
  Trial trial;
  std::function<std::vector<Measured>(const TeamsAtWork&)> measure;
};

/// Their rules have different names, so they can share a store.
std::vector<SharingTarget> sharing_targets();

}  // namespace sluice::test
