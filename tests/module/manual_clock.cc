// The module's clock in tests: the key "clock", which TimedStore sets.
#include "module/clock.h"

namespace sluice::module {

Time read_clock(const Redis& redis) {
  return {.now = std::stoll(redis.query("GET", make_string("clock").get(), {}).at(0)),
          .expiry_shift = SLUICE_EXPIRY_SHIFT_MS};
}

}  // namespace sluice::module
