#pragma once

#include <cstdint>

namespace sluice::replay {

struct Tally {
  std::int64_t admitted = 0;
  std::int64_t denied = 0;

  Tally& operator+=(const Tally& other) {
    admitted += other.admitted;
    denied += other.denied;
    return *this;
  }
};

}  // namespace sluice::replay
