#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// The part of Redis 7.0's module API that Sluice uses. Redis ships no header for it.

struct RedisModuleCtx;
struct RedisModuleString;

namespace sluice::module {

/// Fails one entry of a batch. The text is its answer.
class EntryError : public std::runtime_error {
 public:
  explicit EntryError(std::string_view text) : std::runtime_error(std::string(text)) {}
};

/// Throws the EntryError for a key that holds something else, unless `ours`.
void require_ours(bool ours);

using Argument = RedisModuleString*;
using CommandHandler = int (*)(RedisModuleCtx*, Argument*, int);

/// Looks up the API and registers the module with its one command. False if Redis refuses.
bool register_module(RedisModuleCtx* context, std::string_view command, CommandHandler handler);

std::string_view text_of(Argument argument);

using OwnedString = std::unique_ptr<RedisModuleString, void (*)(Argument)>;
OwnedString make_string(std::string_view text);

/// The server, for the length of one command.
class Redis {
 public:
  explicit Redis(RedisModuleCtx* context) : context_(context) {}

  /// Whether Redis only wants to know which arguments are keys.
  [[nodiscard]] bool asks_for_keys() const;
  void declare_key(int position) const;

  /// False if there is no such key. A key of another type reads as an empty string.
  bool read(Argument key, std::string& value) const;

  // What these four change also goes to replicas and the AOF. Times are in Unix milliseconds.
  void write(Argument key, std::string_view value, std::int64_t expires) const;
  void expire(Argument key, std::int64_t expires) const;
  void remove(Argument key) const;
  std::int64_t change(const char* command, Argument key,
                      std::initializer_list<std::string_view> arguments) const;

  /// Every string and number in the reply. Like `change`, it throws EntryError for an error.
  std::vector<std::string> query(const char* command, Argument key,
                                 std::initializer_list<std::string_view> arguments) const;

  void reply_error(const char* message) const;
  void begin_reply() const;
  void reply(std::int64_t number);
  void reply(std::string_view text);
  void end_reply() const;

 private:
  RedisModuleCtx* context_;
  std::int64_t replies_ = 0;
};

}  // namespace sluice::module
