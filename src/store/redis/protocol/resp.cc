#include "store/redis/protocol/resp.h"

#include <fmt/format.h>
#include <hiredis.h>

#include <utility>

namespace sluice::detail {
namespace {

constexpr int kLongestArray = 1 << 20;

void append_length(std::string& out, char kind, std::size_t length) {
  const fmt::format_int digits(length);
  out.append(1, kind).append(digits.data(), digits.size()).append("\r\n");
}

}  // namespace

void append_command_start(std::string& out, std::size_t arguments) {
  append_length(out, '*', arguments);
}

void append_argument(std::string& out, std::string_view first, std::string_view second) {
  append_length(out, '$', first.size() + second.size());
  out.append(first).append(second).append("\r\n");
}

std::string command(std::initializer_list<std::string_view> arguments) {
  std::string out;
  append_command_start(out, arguments.size());
  for (const std::string_view argument : arguments) append_argument(out, argument);
  return out;
}

bool Reply::is(int type) const { return reply_ != nullptr && reply_->type == type; }

bool Reply::is_nil() const { return is(REDIS_REPLY_NIL); }

std::optional<std::string_view> Reply::error() const {
  if (!is(REDIS_REPLY_ERROR)) return std::nullopt;
  return std::string_view(reply_->str, reply_->len);
}

std::optional<std::string_view> Reply::text() const {
  if (!is(REDIS_REPLY_STRING) && !is(REDIS_REPLY_STATUS)) return std::nullopt;
  return std::string_view(reply_->str, reply_->len);
}

std::optional<std::int64_t> Reply::integer() const {
  if (!is(REDIS_REPLY_INTEGER)) return std::nullopt;
  return reply_->integer;
}

std::size_t Reply::size() const { return is(REDIS_REPLY_ARRAY) ? reply_->elements : 0; }

Reply Reply::operator[](std::size_t index) const {
  return Reply(index < size() ? reply_->element[index] : nullptr);
}

ReplyReader::ReplyReader()
    : reader_(redisReaderCreate(), redisReaderFree), current_(nullptr, freeReplyObject) {
  // hiredis allocates for an array's stated length before any of it has arrived.
  static const redisReplyObjectFunctions usual = *reader_->fn;
  static redisReplyObjectFunctions bounded = [] {
    redisReplyObjectFunctions functions = usual;
    functions.createArray = [](const redisReadTask* task, auto length) -> void* {
      return std::cmp_less_equal(length, kLongestArray) ? usual.createArray(task, length) : nullptr;
    };
    return functions;
  }();
  reader_->fn = &bounded;
}

void ReplyReader::feed(std::string_view bytes) {
  if (redisReaderFeed(reader_.get(), bytes.data(), bytes.size()) != REDIS_OK) broken_ = true;
}

std::optional<Reply> ReplyReader::next() {
  void* reply = nullptr;
  if (redisReaderGetReply(reader_.get(), &reply) != REDIS_OK) broken_ = true;
  current_.reset(reply);
  if (reply == nullptr) return std::nullopt;
  return Reply(static_cast<const redisReply*>(reply));
}

}  // namespace sluice::detail
