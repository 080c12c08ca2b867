// A libFuzzer target. The first byte picks the module's decoder or the client's.
#include <cstring>

#include "module/program.h"
#include "tests/support/samples.h"

namespace {

const sluice::test::SampleExchange& sample() {
  static const sluice::test::SampleExchange exchange;
  return exchange;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

// Random bytes seldom get past the first check, so short inputs are replaced by valid ones.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  const std::string valid =
      seed % 2 == 0 ? "0" + sample().command[sample().program_place] : "1" + sample().reply;
  if (size > 8 || valid.size() > most) return LLVMFuzzerMutate(data, size, most);
  std::ranges::copy(valid, data);
  return valid.size();
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const std::string_view bytes(reinterpret_cast<const char*>(data) + 1, size - 1);
  if (data[0] % 2 == 0) {
    const std::array<std::string_view, 2> notes = {"first", "second"};
    std::ignore = sluice::module::read_program(bytes, sample().program_place - 3, notes);
  } else {
    std::ignore = sample().decode_reply(bytes);
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
