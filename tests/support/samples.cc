#include "tests/support/samples.h"

#include <fmt/format.h>

#include <cmath>
#include <cstring>

#include "store/receipt.h"
#include "store/redis/protocol/batch_reply.h"
#include "store/redis/protocol/batch_writer.h"
#include "store/redis/protocol/stored_state.h"
#include "store/redis/protocol/values.h"
#include "store/redis/protocol/wire.h"
#include "support/bytes.h"

namespace sluice::test {
namespace {

using detail::Algorithm;

constexpr detail::Micros kSampleTime = 1'767'225'600'000'000;

detail::Check sample_check(Algorithm algorithm) {
  return {.key = fmt::format("{{tag}}rule{}", static_cast<int>(algorithm)),
          .claim = {.quota = {.algorithm = algorithm,
                              .buckets = algorithm == Algorithm::sliding_window ? 6 : 0,
                              .limit = 5000,
                              .window = detail::kSecond,
                              .depth = algorithm >= Algorithm::token_bucket ? 5000 : 0},
                    .cost = 2}};
}

std::string sample_view(const detail::Claim& claim) {
  if (is_sorted_set(claim.quota.algorithm)) {
    return write_view(
        detail::Summary{.live = 3, .ends_at = kSampleTime + 9, .next = {kSampleTime, 2}});
  }
  detail::Counter counter = unused_counter(claim.quota.algorithm);
  std::visit([&](auto& state) { state.charge(claim.quota, kSampleTime - 5, 3); }, counter);
  return write_view(counter);
}

}  // namespace

SampleExchange::SampleExchange() {
  detail::Checks checks;
  std::string views;
  std::string stored_views;
  for (int kind = 1; kind <= static_cast<int>(Algorithm::concurrency); ++kind) {
    const std::string view =
        sample_view(checks.emplace_back(sample_check(static_cast<Algorithm>(kind))).claim);
    detail::append_argument(views, view);
    stored_views += detail::ByteWriter().integer(std::ssize(view), 3).raw(view).take();
  }
  const auto admission =
      std::make_shared<detail::Admission>(detail::Admission{.receipt = write_receipt(checks)});
  std::string repeat = ":-2\r\n";
  detail::append_argument(repeat, detail::kAdmittedId + write_admission(*admission, 0),
                          detail::ByteWriter().integer(kSampleTime, 7).raw(stored_views).take());

  const auto add = [&](detail::Operation operation, const std::string& answer) {
    batch.add(std::make_shared<detail::Call>(detail::Call{
                  .operation = make_operation(std::move(operation)), .deadline = 2 * kSampleTime}),
              [](const detail::Call&, int) { return false; });
    reply += answer;
  };
  const detail::Record ticket{.key = "{tag}#ticket", .lifetime = detail::kSecond};
  const detail::Record id{.key = "{tag}#id", .lifetime = detail::kMillisecond};
  reply = fmt::format("*{}\r\n:{}\r\n", 1 + (3 * (1 + checks.size())) + 2 + 5 + 4 + 4, kSampleTime);
  add(detail::Reset{.checks = {checks.front()}}, ":0\r\n");
  add(detail::Acquire{.checks = checks}, ":1\r\n" + views);
  add(detail::Peek{.checks = checks}, ":1\r\n" + views);
  add(detail::Acquire{.checks = checks, .ticket = ticket}, ":1\r\n" + views);
  add(detail::Acquire{.checks = checks, .id = id, .admission = admission}, repeat);
  add(detail::Renew{.checks = checks, .ticket = ticket}, ":0\r\n");
  detail::Settle settle{.checks = checks, .ticket = ticket};
  settle.actual.assign(checks.size(), 1);
  add(std::move(settle), ":0\r\n");
  detail::Refund refund{.checks = checks};
  refund.marks.resize(checks.size());
  add(std::move(refund), ":0\r\n");
  add(detail::Attend{.list = {.key = "{tag}all", .lifetime = 9}, .instance = "i"}, ":1\r\n");
  for (const char* key : {"{tag}run1", "{tag}run2"})
    add(detail::Acquire{.checks = {{.key = key, .claim = checks.front().claim}}}, ":1\r\n$-1\r\n");
  detail::Check lockout{
      .key = "{tag}login", .claim = checks.front().claim, .label = {.clears_on_success = true}};
  lockout.claim.block = std::make_shared<const std::vector<detail::Micros>>(2, detail::kSecond);
  std::string blocked = ":0\r\n$-1\r\n";
  detail::append_argument(blocked, detail::write_block({.end = kSampleTime + 1, .count = 1}));
  add(detail::Acquire{.checks = {lockout}, .ticket = ticket}, blocked);
  add(detail::Settle{.checks = {lockout}, .actual = {0}, .ticket = ticket, .clears = true},
      ":0\r\n");

  detail::ReplyReader reader;
  std::string bytes;
  detail::BatchWriter{.out = bytes, .key_prefix = "sample:"}.for_module(batch);
  reader.feed(bytes);
  const detail::Reply words = reader.next().value();
  for (std::size_t i = 0; i < words.size(); ++i) command.emplace_back(words[i].text().value());
  program_place = 3 + std::stoul(command[2]);
}

std::size_t SampleExchange::decode_reply(std::string_view bytes) const {
  detail::ReplyReader reader;
  reader.feed(bytes);
  const std::optional<detail::Reply> decoded = reader.next();
  const std::optional<detail::Micros> now = decoded ? time_of(*decoded) : std::nullopt;
  if (!now) return 0;
  std::size_t told = 0;
  std::size_t exact = 0;
  read_batch_reply(
      batch, *decoded, *now,
      [&](const detail::CallPtr& /*call*/, const std::optional<detail::Result>& result) {
        ++told;
        if (result && result->error.empty()) ++exact;
      });
  if (told != batch.calls()) throw std::logic_error("a call was not answered exactly once");
  return exact;
}

std::string damaged_program(std::string program, std::mt19937& random) {
  static const std::vector<double> kEdges = {
      -3, -2, -1, 0, 0.5, 1, 2, 3, 7, 8, 1000, 1024, 3600, 1e15, 4e15, 0x1p53, -0x1p53, 1e300, NAN};
  for (auto changes = 1 + (random() % 3); changes > 0; --changes) {
    const std::size_t place = random() % (program.size() / sizeof(double)) * sizeof(double);
    std::memcpy(&program[place], &kEdges[random() % kEdges.size()], sizeof(double));
  }
  if (random() % 16 == 0) program.resize(random() % program.size());
  return program;
}

}  // namespace sluice::test
