#include "module/cross_slot.h"

#include <algorithm>
#include <cerrno>
#include <string>

namespace sluice::module {
namespace {

enum ContextFlag : std::uint8_t { kInScript = 1, kInTransaction = 2, kInCluster = 32 };
constexpr int kFirstVersionWithDryRun = 0x07'02'00;

// It does nothing, but Redis checks its keys as for any write. EXISTS would not do: reads can be
// allowed on a replica, and while the cluster is down.
constexpr const char* kSlotCheck = "sluice.owns";

int answer_slot_check(Context context, Argument* /*arguments*/, int /*count*/) noexcept {
  return api.reply_with_long_long(context, 1);
}

/// The part of a key that decides its slot.
std::string_view hash_tag(Argument key) {
  const std::string_view name = text_of(key);
  const std::size_t open = name.find('{');
  const std::size_t close = name.find('}', open);
  if (close == std::string_view::npos || close == open + 1) return name;
  return name.substr(open + 1, close - open - 1);
}

}  // namespace

bool register_slot_check(Context context) {
  return api.create_command(context, kSlotCheck, answer_slot_check, "write fast", 1, -1, 1) == 0;
}

std::optional<CrossSlotGuard> CrossSlotGuard::create(Context context,
                                                     std::span<const Argument> keys) {
  // Redis 8 and Valkey would look for every key in the slot of the transaction or the script.
  const int flags = api.get_context_flags(context);
  if ((flags & (kInCluster | kInScript | kInTransaction)) != kInCluster) return std::nullopt;
  // A call from another module has no connection, and so no user.
  const OwnedString name(api.get_client_user_name_by_id(context, api.get_client_id(context)));
  User user(name ? api.get_module_user_from_user_name(name.get()) : nullptr, api.free_module_user);
  if (!user) return std::nullopt;
  return CrossSlotGuard(context, keys, std::move(user));
}

CrossSlotGuard::CrossSlotGuard(Context context, std::span<const Argument> keys, User user)
    : context_(context),
      keys_(keys),
      user_(std::move(user)),
      has_dry_run_(api.get_server_version() >= kFirstVersionWithDryRun),
      user_may_use_all_(user_may_use(keys)) {}

bool CrossSlotGuard::admits(const Entry& entry, std::span<const Check> checks) {
  entry_keys_.clear();
  for (const Check& check : checks) {
    entry_keys_.push_back(keys_[check.key]);
    if (check.block_key) entry_keys_.push_back(keys_[*check.block_key]);
    for (const std::optional<KeyIndex>& key : check.shared_keys) {
      if (key) entry_keys_.push_back(keys_[*key]);
    }
  }
  if (entry.ticket) entry_keys_.push_back(keys_[entry.ticket->key]);
  if (entry.id) entry_keys_.push_back(keys_[entry.id->key]);
  if (entry_keys_.empty()) return true;
  if (!user_may_use_all_ && !user_may_use(entry_keys_)) return false;
  // Never one call for several slots: Valkey 9.1 then refuses later calls too.
  const auto shares_tag = [&](Argument key) { return hash_tag(key) == hash_tag(entry_keys_[0]); };
  if (std::all_of(entry_keys_.begin() + 1, entry_keys_.end(), shares_tag)) {
    return node_serves(entry_keys_);
  }
  return std::ranges::all_of(entry_keys_, [&](Argument key) { return node_serves({&key, 1}); });
}

// Asks about the plain batch with these keys. Asking about each key alone would also accept the
// patterns of an ACL selector that does not grant this command.
bool CrossSlotGuard::user_may_use(std::span<const Argument> keys) const {
  const OwnedString name = make_string(detail::kModuleCommand);
  const OwnedString version = make_string(detail::kProtocolVersion);
  const OwnedString count = make_string(std::to_string(keys.size()));
  const OwnedString program = make_string("");
  std::vector<Argument> command = {name.get(), version.get(), count.get()};
  command.reserve(command.size() + keys.size() + 1);
  command.insert(command.end(), keys.begin(), keys.end());
  command.push_back(program.get());
  return api.acl_check_command_permissions(user_.get(), command.data(),
                                           static_cast<int>(command.size())) == 0;
}

// The answer is never kept: a slot can change owner between two commands, with no event.
bool CrossSlotGuard::node_serves(std::span<const Argument> keys) const {
  errno = 0;
  RedisModuleCallReply* reply =
      keys.size() == 1
          ? api.call(context_, kSlotCheck, has_dry_run_ ? "Ds" : "s", keys.front())
          : api.call(context_, kSlotCheck, has_dry_run_ ? "Dv" : "v", keys.data(), keys.size());
  // Every refusal sets errno. What a dry run replies differs from server to server.
  const bool served = has_dry_run_ ? errno == 0 : reply != nullptr;
  if (reply != nullptr) api.free_call_reply(reply);
  return served;
}

}  // namespace sluice::module
