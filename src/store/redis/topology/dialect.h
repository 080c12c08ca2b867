#pragma once

#include <absl/container/flat_hash_set.h>

#include <span>
#include <string>

#include "store/redis/protocol/batch_writer.h"
#include "store/redis/topology/site.h"

namespace sluice::detail {

/// Words the commands for one connection: for the module, or for scripts that are each sent in full
/// only once.
class Dialect {
 public:
  explicit Dialect(const Site& site) : site_(site) {}

  /// For a new connection, or a server that has lost its module or its scripts.
  void start_over(bool with_module);
  [[nodiscard]] bool uses_module() const { return uses_module_; }

  /// Valid until the next call.
  std::string_view command_for(const Batch& batch, RedisClock clock);

  /// A command on these keys that changes nothing. It reads the clock, and fails where a batch
  /// would: without the module, on a replica or on a full server.
  [[nodiscard]] std::string probe(std::span<const std::string> keys) const;
  void learn_from_probe(Reply reply) { may_get_ = reply[1].integer() == 1; }

  /// Asks whether a batch may have keys in several slots. `own` are two in different slots of the
  /// server. `foreign`, if there are any, are in other nodes' slots.
  [[nodiscard]] std::string cross_slot_probe(std::span<const std::string> own,
                                             std::span<const std::string> foreign) const;
  [[nodiscard]] bool allows_cross_slot(Reply to_probe) const;

 private:
  const Site& site_;
  bool uses_module_ = false;
  bool may_get_ = false;
  absl::flat_hash_set<const Script*> sent_;
  std::string command_;
};

/// Null unless the batch is a lone Aside, which is a command of its own.
const Aside* aside_in(const Batch& batch);

}  // namespace sluice::detail
