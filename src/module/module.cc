// SLUICE.BATCH version numkeys key... program note...
#include <charconv>

#include "module/runner.h"

namespace sluice::module {
namespace {

constexpr std::size_t kFirstKey = 3;
constexpr std::size_t kMostArguments = 4096;

/// Nothing unless the keys are there, and a program after them.
std::optional<std::size_t> count_keys(std::span<const Argument> arguments) {
  if (arguments.size() <= kFirstKey || arguments.size() > kMostArguments) return std::nullopt;
  const std::string_view text = text_of(arguments[kFirstKey - 1]);
  std::size_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  const bool valid = error == std::errc() && end == text.end();
  return valid && count < arguments.size() - kFirstKey ? std::optional(count) : std::nullopt;
}

void serve(Redis& redis, std::span<const Argument> arguments) {
  const std::optional<std::size_t> keys = count_keys(arguments);
  if (redis.asks_for_keys()) {
    for (std::size_t i = 0; i < keys.value_or(0); ++i) {
      redis.declare_key(static_cast<int>(kFirstKey + i));
    }
    return;
  }
  if (!keys)
    throw std::invalid_argument("ERR expected a version, a number of keys, keys and a program");
  // The client takes these words to mean that it should use its script.
  if (text_of(arguments[1]) != detail::kProtocolVersion) {
    throw std::invalid_argument("ERR unknown command version");
  }
  std::vector<std::string_view> notes;
  for (Argument note : arguments.subspan(kFirstKey + *keys + 1)) notes.push_back(text_of(note));
  std::optional<Program> program =
      read_program(text_of(arguments[kFirstKey + *keys]), *keys, notes);
  if (!program) throw std::invalid_argument("ERR the program is malformed");
  run(redis, *program, arguments.subspan(kFirstKey, *keys));
}

int handle(RedisModuleCtx* context, Argument* arguments, int count) noexcept {
  Redis redis(context);
  try {
    serve(redis, {arguments, static_cast<std::size_t>(count)});
  } catch (const std::exception& error) {
    redis.reply_error(error.what());
  }
  return 0;
}

}  // namespace
}  // namespace sluice::module

// NOLINTNEXTLINE(readability-identifier-naming): the name that Redis looks for
extern "C" [[gnu::visibility("default")]] int RedisModule_OnLoad(RedisModuleCtx* context,
                                                                 RedisModuleString** /*arguments*/,
                                                                 int /*count*/) noexcept {
  using namespace sluice;
  return module::register_module(context, detail::kModuleCommand, module::handle) ? 0 : 1;
}
