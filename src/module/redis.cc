#include "module/redis.h"

#include <algorithm>
#include <memory>

#include "store/redis/protocol/wire.h"

namespace sluice::module {
namespace {

using Context = RedisModuleCtx*;
struct Key;
struct CallReply;
using Long = long long;

enum KeyMode : std::uint8_t { kRead = 1, kWrite = 2 };
enum KeyType : std::uint8_t { kNoKey = 0, kStringKey = 1 };
enum ReplyType : std::uint8_t { kText = 0, kError = 1, kInteger = 2, kArray = 3 };
constexpr int kLengthComesLater = -1;
// Read and write, access and update.
constexpr int kKeyFlags = 0x02 | 0x10 | 0x20;

struct {
  void (*set_module_attribs)(Context, const char*, int, int);
  int (*create_command)(Context, const char*, CommandHandler, const char*, int, int, int);
  int (*is_keys_position_request)(Context);
  void (*key_at_pos_with_flags)(Context, int, int);
  const char* (*string_ptr_len)(Argument, std::size_t*);
  Argument (*create_string)(Context, const char*, std::size_t);
  void (*free_string)(Context, Argument);
  Key* (*open_key)(Context, Argument, int);
  void (*close_key)(Key*);
  int (*key_type)(Key*);
  std::size_t (*value_length)(Key*);
  char* (*string_dma)(Key*, std::size_t*, int);
  int (*string_set)(Key*, Argument);
  int (*set_abs_expire)(Key*, Long);
  int (*replicate)(Context, const char*, const char*, ...);
  CallReply* (*call)(Context, const char*, const char*, ...);
  void (*free_call_reply)(CallReply*);
  int (*call_reply_type)(CallReply*);
  std::size_t (*call_reply_length)(CallReply*);
  CallReply* (*call_reply_array_element)(CallReply*, std::size_t);
  Long (*call_reply_integer)(CallReply*);
  const char* (*call_reply_string_ptr)(CallReply*, std::size_t*);
  int (*reply_with_error)(Context, const char*);
  int (*reply_with_array)(Context, long);
  void (*reply_set_array_length)(Context, long);
  int (*reply_with_long_long)(Context, Long);
  int (*reply_with_string_buffer)(Context, const char*, std::size_t);
} api;

bool look_up_api(Context context) {
  // A context starts with the function that finds the others.
  const auto get_api = *reinterpret_cast<int (**)(const char*, void*)>(context);
  bool found = true;
  const auto find = [&](const std::string& name, auto& function) {
    found = found && get_api(("RedisModule_" + name).c_str(), static_cast<void*>(&function)) == 0;
  };
  find("SetModuleAttribs", api.set_module_attribs);
  find("CreateCommand", api.create_command);
  find("IsKeysPositionRequest", api.is_keys_position_request);
  find("KeyAtPosWithFlags", api.key_at_pos_with_flags);
  find("StringPtrLen", api.string_ptr_len);
  find("CreateString", api.create_string);
  find("FreeString", api.free_string);
  find("OpenKey", api.open_key);
  find("CloseKey", api.close_key);
  find("KeyType", api.key_type);
  find("ValueLength", api.value_length);
  find("StringDMA", api.string_dma);
  find("StringSet", api.string_set);
  find("SetAbsExpire", api.set_abs_expire);
  find("Replicate", api.replicate);
  find("Call", api.call);
  find("FreeCallReply", api.free_call_reply);
  find("CallReplyType", api.call_reply_type);
  find("CallReplyLength", api.call_reply_length);
  find("CallReplyArrayElement", api.call_reply_array_element);
  find("CallReplyInteger", api.call_reply_integer);
  find("CallReplyStringPtr", api.call_reply_string_ptr);
  find("ReplyWithError", api.reply_with_error);
  find("ReplyWithArray", api.reply_with_array);
  find("ReplySetArrayLength", api.reply_set_array_length);
  find("ReplyWithLongLong", api.reply_with_long_long);
  find("ReplyWithStringBuffer", api.reply_with_string_buffer);
  return found;
}

// A key is open for one step only. Another entry may name it too, and free its value.
auto open(Context context, Argument name, int mode) {
  return std::unique_ptr<Key, void (*)(Key*)>(api.open_key(context, name, mode), api.close_key);
}

std::string reply_text(CallReply* reply) {
  if (api.call_reply_type(reply) == kInteger) return std::to_string(api.call_reply_integer(reply));
  std::size_t size = 0;
  const char* text = api.call_reply_string_ptr(reply, &size);
  return {text, size};
}

auto call(Context context, const char* command, const char* format, Argument key,
          std::initializer_list<std::string_view> arguments) {
  std::vector<Argument> strings;
  strings.reserve(arguments.size());
  for (const std::string_view text : arguments) {
    strings.push_back(api.create_string(nullptr, text.data(), text.size()));
  }
  CallReply* answer = api.call(context, command, format, key, strings.data(), strings.size());
  for (Argument string : strings) api.free_string(nullptr, string);
  // A slot that is moving can refuse a command; the client is then redirected.
  if (answer == nullptr) throw EntryError(detail::kAgain);
  std::unique_ptr<CallReply, void (*)(CallReply*)> reply(answer, api.free_call_reply);
  if (api.call_reply_type(answer) == kError) throw EntryError(reply_text(answer));
  return reply;
}

}  // namespace

void require_ours(bool ours) {
  if (!ours) throw EntryError(detail::kForeign);
}

bool register_module(Context context, std::string_view command, CommandHandler handler) {
  if (!look_up_api(context)) return false;
  api.set_module_attribs(context, "sluice", 1, 1);
  return api.create_command(context, std::string(command).c_str(), handler,
                            "write deny-oom getkeys-api", 0, 0, 0) == 0;
}

std::string_view text_of(Argument argument) {
  std::size_t size = 0;
  const char* text = api.string_ptr_len(argument, &size);
  return {text, size};
}

OwnedString make_string(std::string_view text) {
  return {api.create_string(nullptr, text.data(), text.size()),
          [](Argument string) { api.free_string(nullptr, string); }};
}

bool Redis::asks_for_keys() const { return api.is_keys_position_request(context_) != 0; }

void Redis::declare_key(int position) const {
  api.key_at_pos_with_flags(context_, position, kKeyFlags);
}

bool Redis::read(Argument key, std::string& value) const {
  value.clear();
  const auto opened = open(context_, key, kRead);
  const int type = api.key_type(opened.get());
  if (type == kStringKey) {
    std::size_t size = 0;
    const char* bytes = api.string_dma(opened.get(), &size, kRead);
    value.assign(bytes, size);
  }
  return type != kNoKey;
}

void Redis::write(Argument key, std::string_view value, std::int64_t expires) const {
  const auto opened = open(context_, key, kWrite);
  const OwnedString string = make_string(value);
  if (api.key_type(opened.get()) == kStringKey && api.value_length(opened.get()) == value.size()) {
    std::size_t size = 0;
    std::ranges::copy(value, api.string_dma(opened.get(), &size, kWrite));
  } else {
    api.string_set(opened.get(), string.get());
  }
  api.set_abs_expire(opened.get(), expires);
  api.replicate(context_, "SET", "sscl", key, string.get(), "PXAT", Long{expires});
}

void Redis::expire(Argument key, std::int64_t expires) const {
  if (api.set_abs_expire(open(context_, key, kWrite).get(), expires) != 0) return;
  api.replicate(context_, "PEXPIREAT", "sl", key, Long{expires});
}

void Redis::remove(Argument key) const { change("UNLINK", key, {}); }

std::int64_t Redis::change(const char* command, Argument key,
                           std::initializer_list<std::string_view> arguments) const {
  return api.call_reply_integer(call(context_, command, "!sv", key, arguments).get());
}

std::vector<std::string> Redis::query(const char* command, Argument key,
                                      std::initializer_list<std::string_view> arguments) const {
  const auto reply = call(context_, command, "sv", key, arguments);
  const int type = api.call_reply_type(reply.get());
  std::vector<std::string> values;
  if (type == kText || type == kInteger) values.push_back(reply_text(reply.get()));
  for (std::size_t i = 0; type == kArray && i < api.call_reply_length(reply.get()); ++i) {
    values.push_back(reply_text(api.call_reply_array_element(reply.get(), i)));
  }
  return values;
}

void Redis::reply_error(const char* message) const { api.reply_with_error(context_, message); }

void Redis::begin_reply() const { api.reply_with_array(context_, kLengthComesLater); }

void Redis::reply(std::int64_t number) {
  api.reply_with_long_long(context_, number);
  ++replies_;
}

void Redis::reply(std::string_view text) {
  api.reply_with_string_buffer(context_, text.data(), text.size());
  ++replies_;
}

void Redis::end_reply() const { api.reply_set_array_length(context_, replies_); }

}  // namespace sluice::module
