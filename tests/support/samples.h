#pragma once

#include <random>
#include <string>
#include <vector>

#include "store/redis/protocol/batch.h"

namespace sluice::test {

/// One valid exchange with Redis that uses every verb and algorithm, for damaging on purpose.
struct SampleExchange {
  SampleExchange();

  /// Decodes any bytes as Redis's reply to `batch`. Returns how many calls got an exact answer.
  [[nodiscard]] std::size_t decode_reply(std::string_view bytes) const;

  detail::Batch batch;
  /// The words of the module's command.
  std::vector<std::string> command;
  std::size_t program_place = 0;
  std::string reply;
};

/// Changes a few of a program's numbers to values at the edges, or cuts it short.
std::string damaged_program(std::string program, std::mt19937& random);

}  // namespace sluice::test
