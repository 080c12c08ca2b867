#include "store/redis/topology/dialect.h"

#include "store/redis/protocol/aside_calls.h"
#include "store/redis/protocol/batch_reply.h"
#include "store/redis/protocol/wire.h"

namespace sluice::detail {
namespace {

/// No strings and no quotas.
std::string empty_program() {
  std::string zeros(2 * sizeof(double), '\0');
  return zeros;
}

}  // namespace

const Aside* aside_in(const Batch& batch) {
  return std::get_if<Aside>(&batch.entries().front().operation());
}

void Dialect::start_over(bool with_module) {
  uses_module_ = with_module;
  sent_.clear();
}

std::string_view Dialect::command_for(const Batch& batch, RedisClock clock) {
  command_.clear();
  const BatchWriter writer{.out = command_, .key_prefix = site_.key_prefix, .clock = clock};
  if (const Aside* aside = aside_in(batch)) {
    command_ = aside_command(*aside, site_.scripts, site_.key_prefix);
  } else if (uses_module_) {
    writer.for_module(batch);
  } else {
    writer.for_script(batch, [this](ScriptShape shape) {
      shape.may_get = may_get_;
      const Script& script = site_.scripts.of(shape);
      return sent_.insert(&script).second ? Invocation{.command = "EVAL", .script = script.source}
                                          : Invocation{.command = "EVALSHA", .script = script.sha};
    });
  }
  return command_;
}

std::string Dialect::probe(std::span<const std::string> keys) const {
  std::string out;
  append_command_start(out, 4 + keys.size());
  append_argument(out, uses_module_ ? kModuleCommand : "EVAL");
  append_argument(out, uses_module_ ? std::string(kProtocolVersion) : site_.scripts.probe(false));
  append_argument(out, std::to_string(keys.size()));
  for (const std::string& key : keys) append_argument(out, site_.key_prefix, key);
  append_argument(out, uses_module_ ? empty_program() : site_.key_prefix + "{0}#probe");
  return out;
}

std::string Dialect::cross_slot_probe(std::span<const std::string> own,
                                      std::span<const std::string> foreign) const {
  const std::string one = site_.key_prefix + own[0];
  const std::string other = site_.key_prefix + own[1];
  if (uses_module_)
    return command({kModuleCommand, kCrossSlotVersion, "2", one, other, empty_program()});
  const std::string script = site_.scripts.probe(true);
  if (foreign.empty()) return command({"EVAL", script, "1", one, one, one, other});
  return command({"EVAL", script, "1", one, one, one, other, site_.key_prefix + foreign[0]});
}

// A server that let a script write another node's key would keep a second count of it.
bool Dialect::allows_cross_slot(Reply to_probe) const {
  const auto reaches = [&](std::size_t key) { return to_probe[2 + key].integer() == 1; };
  return time_of(to_probe) && (uses_module_ || (reaches(0) && reaches(1) && !reaches(2)));
}

}  // namespace sluice::detail
