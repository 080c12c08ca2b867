// A libFuzzer target. An input's first byte picks the parser that gets the rest.
#include <array>

#include "module/program.h"
#include "tests/server/parsers.h"
#include "tests/support/samples.h"

namespace {

using sluice::test::Parser;

const sluice::test::SampleExchange& sample() {
  static const sluice::test::SampleExchange exchange;
  return exchange;
}

bool read_module_program(std::string_view bytes) {
  const std::array<std::string_view, 2> notes = {"first", "second"};
  return sluice::module::read_program(bytes, sample().program_place - 3, notes).has_value();
}

bool read_redis_reply(std::string_view bytes) { return sample().decode_reply(bytes) > 0; }

const std::vector<Parser>& targets() {
  static const std::vector<Parser> all = [] {
    std::vector<Parser> list = sluice::test::parsers();
    list.push_back(
        {"ModuleProgram", {sample().command[sample().program_place]}, read_module_program});
    list.push_back({"RedisReply", {sample().reply}, read_redis_reply});
    return list;
  }();
  return all;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

// Random bytes seldom get past the first check, so short inputs are replaced by valid ones.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  const std::size_t target = seed % targets().size();
  const std::vector<std::string>& samples = targets()[target].samples;
  const std::string valid =
      static_cast<char>(target) + samples[seed / targets().size() % samples.size()];
  if (size > 8 || valid.size() > most) return LLVMFuzzerMutate(data, size, most);
  std::ranges::copy(valid, data);
  return valid.size();
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  targets()[data[0] % targets().size()].read({reinterpret_cast<const char*>(data) + 1, size - 1});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
