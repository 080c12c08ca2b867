// SLUICE.BATCH version numkeys key... program note...
#include <charconv>
#include <stdexcept>
#include <string>

#include "module/runner.h"

namespace sluice::module {
namespace {

constexpr std::size_t kFirstKey = 3;
constexpr std::size_t kMostArguments = 4096;
// Read and write, access and update.
constexpr int kKeyFlags = 0x02 | 0x10 | 0x20;

/// Nothing unless the keys are there, and a program after them.
std::optional<std::size_t> count_keys(std::span<const Argument> arguments) {
  if (arguments.size() <= kFirstKey || arguments.size() > kMostArguments) return std::nullopt;
  const std::string_view text = text_of(arguments[kFirstKey - 1]);
  std::size_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  const bool valid = error == std::errc() && end == text.end();
  return valid && count < arguments.size() - kFirstKey ? std::optional(count) : std::nullopt;
}

void serve(Context context, std::span<const Argument> arguments) {
  const std::optional<std::size_t> keys = count_keys(arguments);
  const std::string_view version = keys ? text_of(arguments[1]) : "";
  const bool cross_slot =
      version == detail::kCrossSlotVersion || version == detail::kSecondCrossSlotVersion;
  if (api.is_keys_position_request(context) != 0) {
    if (cross_slot) return;
    for (std::size_t i = 0; i < keys.value_or(0); ++i) {
      api.key_at_pos_with_flags(context, static_cast<int>(kFirstKey + i), kKeyFlags);
    }
    return;
  }
  if (!keys)
    throw std::invalid_argument("ERR expected a version, a number of keys, keys and a program");
  const std::span<const Argument> names = arguments.subspan(kFirstKey, *keys);
  std::optional<CrossSlotGuard> guard;
  if (cross_slot) guard = CrossSlotGuard::create(context, names);
  // On these words the client falls back: to a batch for each slot, or to its script.
  if (!guard && version != detail::kProtocolVersion && version != detail::kSecondVersion) {
    throw std::invalid_argument("ERR unknown command version");
  }
  std::vector<std::string_view> notes;
  for (Argument note : arguments.subspan(kFirstKey + *keys + 1)) notes.push_back(text_of(note));
  std::optional<Program> program =
      read_program(text_of(arguments[kFirstKey + *keys]), *keys, notes);
  if (!program) throw std::invalid_argument("ERR the program is malformed");
  run(context, *program, names, guard ? &*guard : nullptr);
}

int handle(RedisModuleCtx* context, Argument* arguments, int count) noexcept {
  try {
    serve(context, {arguments, static_cast<std::size_t>(count)});
  } catch (const std::exception& error) {
    api.reply_with_error(context, error.what());
  }
  return 0;
}

void declare_options(Context context) {
  // A key that was opened but not changed is then not reported to WATCH or to tracking clients.
  constexpr int kSignalsItsChanges = 1 << 1;
  // The module keeps no data of its own, so nothing of it has to be loaded or migrated.
  constexpr int kHandlesIoErrors = 1 << 0;
  constexpr int kHandlesAsyncLoading = 1 << 2;
  int options = kSignalsItsChanges | kHandlesIoErrors | kHandlesAsyncLoading;
  // Redis may yet give these bits other meanings.
  if (is_valkey(context)) {
    constexpr int kReplicatesOnlyKnownCommands = 1 << 4;
    constexpr int kHandlesAtomicMigration = 1 << 5;
    options |= kReplicatesOnlyKnownCommands | kHandlesAtomicMigration;
  }
  api.set_module_options(context, options);
}

bool load(Context context) {
  if (!look_up_api(context)) return false;
  api.set_module_attribs(context, "sluice", 1, 1);
  declare_options(context);
  return api.create_command(context, std::string(detail::kModuleCommand).c_str(), handle,
                            "write deny-oom getkeys-api", 0, 0, 0) == 0 &&
         register_slot_check(context);
}

}  // namespace
}  // namespace sluice::module

// NOLINTNEXTLINE(readability-identifier-naming): the name that Redis looks for
extern "C" [[gnu::visibility("default")]] int RedisModule_OnLoad(RedisModuleCtx* context,
                                                                 RedisModuleString** /*arguments*/,
                                                                 int /*count*/) noexcept {
  return sluice::module::load(context) ? 0 : 1;
}
