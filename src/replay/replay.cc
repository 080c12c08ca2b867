#include "replay/replay.h"

#include <fmt/format.h>

#include <istream>
#include <limits>
#include <map>
#include <ostream>

#include "sluice/limiter.h"
#include "wire/replies.h"
#include "wire/requests.h"

namespace sluice::replay {
namespace {

constexpr std::size_t kNamedFaults = 10;
constexpr std::size_t kMaxKeys = 100'000'000;

/// Reads lines without ever holding more than one request's worth.
class LineReader {
 public:
  explicit LineReader(std::istream& stream) : stream_(stream) {}

  bool next() {
    stream_.getline(buffer_.data(), std::ssize(buffer_));
    length_ = static_cast<std::size_t>(stream_.gcount());
    if (length_ == 0) return false;
    too_long_ = stream_.fail();
    if (too_long_) {
      stream_.clear();
      stream_.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    } else if (!stream_.eof()) {
      --length_;
    }
    ++number_;
    return true;
  }

  [[nodiscard]] std::size_t number() const { return number_; }

  [[nodiscard]] std::string_view text() const {
    if (!too_long_) return {buffer_.data(), length_};
    throw wire::BadRequest("",
                           fmt::format("the line is longer than {} bytes", wire::kMaxBodyBytes));
  }

 private:
  std::istream& stream_;
  std::string buffer_ = std::string(wire::kMaxBodyBytes + 1, '\0');
  std::size_t length_ = 0;
  std::size_t number_ = 0;
  bool too_long_ = false;
};

class Summary {
 public:
  void add(const Decision& decision) {
    ++(decision.allowed() ? all_.admitted : all_.denied);
    for (const LimitStatus& limit : decision.limits()) {
      Tally& tally = by_rule_[limit.name()];
      if (!limit.allowed()) {
        ++tally.denied;
      } else if (decision.allowed()) {
        ++tally.admitted;
      }
    }
  }

  void print(const std::vector<Rule>& rules, std::ostream& out) {
    const auto row = [&](const auto& admitted, const auto& denied, std::string_view name) {
      out << fmt::format("{:>10} {:>10}  {}\n", admitted, denied, name);
    };
    row("admitted", "denied", "rule");
    for (const Rule& rule : rules) {
      row(by_rule_[rule.name()].admitted, by_rule_[rule.name()].denied, rule.name());
    }
    row(all_.admitted, all_.denied, "(all requests)");
  }

 private:
  struct Tally {
    std::int64_t admitted = 0;
    std::int64_t denied = 0;
  };

  Tally all_;
  std::map<std::string, Tally> by_rule_;
};

Decision decide(const Limiter& limiter, ManualClock& clock, std::string_view line) {
  wire::TraceEvent event = wire::read_trace_event(line);
  wire::AcquireRequest& request = event.request;
  clock.set(event.time);
  Decision decision =
      limiter.acquire(request.attributes, request.cost, request.options.hold(false).max_wait({}));
  if (decision.reason() == Reason::invalid_request) {
    throw wire::BadRequest(decision.field(), decision.message());
  }
  // A trace does not say when calls end, so their leases run out.
  std::ignore = decision.ticket().detach();
  return decision;
}

}  // namespace

bool replay(const std::vector<Rule>& rules, const std::string& trace_name, bool print_decisions,
            Streams streams) {
  ManualClock clock;
  const Limiter limiter(Store::memory(MemoryOptions().clock(clock).max_keys(kMaxKeys)), rules,
                        LimiterOptions().ticket_lifetime(std::chrono::milliseconds(1)));
  Summary summary;
  std::size_t faults = 0;
  for (LineReader lines(streams.trace); lines.next() && streams.out;) {
    try {
      if (lines.text().find_first_not_of(" \t\r\xEF\xBB\xBF") == std::string_view::npos) continue;
      const Decision decision = decide(limiter, clock, lines.text());
      if (print_decisions) {
        streams.out << wire::write_decision(decision) << '\n';
      } else {
        summary.add(decision);
      }
    } catch (const wire::BadRequest& error) {
      if (++faults <= kNamedFaults) {
        streams.errors << fmt::format("{}:{}: {}\n", trace_name, lines.number(), error.what());
      }
      if (!print_decisions) continue;
      streams.out << fmt::format(R"({{"line":{},"error":{}}})", lines.number(),
                                 wire::json_string(error.what()))
                  << '\n';
    }
  }
  if (!print_decisions) summary.print(rules, streams.out);
  if (faults > 0) streams.errors << fmt::format("{}: lines not read: {}\n", trace_name, faults);
  return faults == 0;
}

}  // namespace sluice::replay
