#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sluice::test {

/// One of the program's readers of outside text, for the fuzzer and for seeded tests.
struct Parser {
  const char* name;
  /// Inputs that it accepts, for damaging on purpose.
  std::vector<std::string> samples;
  /// Returns whether it accepted the bytes. It throws only if the reader misbehaved.
  bool (*read)(std::string_view bytes);
};

const std::vector<Parser>& parsers();

}  // namespace sluice::test
