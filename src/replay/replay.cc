#include "replay/replay.h"

#include <fmt/format.h>
#include <unistd.h>

#include <iostream>

#include "replay/rule_text.h"
#include "replay/simulation.h"
#include "sluice/limiter.h"
#include "wire/replies.h"

namespace sluice::replay {
namespace {

/// Reads a trace to its end, showing progress and naming the first faults on standard error.
class Reading {
 public:
  explicit Reading(const ReplaySettings& settings)
      : settings_(settings),
        trace_(settings.trace, Fields(settings.rules, settings.derivation), settings.times) {}

  /// `take` may throw wire::BadRequest.
  template <typename Take>
  void for_each(Take take) {
    for (Event event; std::cout;) {
      try {
        if (!trace_.next(event)) break;
        take(event, trace_.lines().number());
      } catch (const wire::BadRequest& error) {
        on_fault(error.what());
      }
      if (trace_.lines().number() >= next_progress_) show_progress();
    }
    clear_progress();
    if (faults_ > 0) std::cerr << fmt::format("{}: lines not read: {}\n", settings_.trace, faults_);
    if (trace_.lines().truncated())
      std::cerr << settings_.trace << ": the gzip data stops short, so its end is missing\n";
  }

  [[nodiscard]] bool complete() const { return faults_ == 0 && !trace_.lines().truncated(); }

  void add_to(Report& report) const {
    report.unreadable_lines = faults_;
    if (faults_ > 0)
      report.notes.push_back(fmt::format("lines that could not be read are left out: {}", faults_));
    if (trace_.lines().truncated())
      report.notes.emplace_back("the gzip data stops short, so the trace's end is missing");
    if (trace_.title_rows() > 0)
      report.notes.push_back(
          fmt::format("lines above the headings are skipped: {}", trace_.title_rows()));
    if (trace_.times().assumed_utc())
      report.notes.emplace_back(
          "times without an offset are taken as UTC; --timezone changes that");
  }

 private:
  static constexpr std::int64_t kNamedFaults = 10;
  static constexpr std::int64_t kProgressLines = 250'000;

  void on_fault(std::string_view complaint) {
    const std::int64_t line = trace_.first_line();
    faults_ += trace_.lines().number() - line + 1;
    if (++named_ <= kNamedFaults) {
      clear_progress();
      std::cerr << fmt::format("{}:{}: {}\n", settings_.trace, line, complaint);
    }
    if (settings_.output == Output::decisions)
      std::cout << fmt::format(R"({{"line":{},"error":{}}})", line, wire::json_string(complaint))
                << '\n';
  }

  void show_progress() {
    next_progress_ += kProgressLines;
    progress_shown_ = isatty(STDERR_FILENO) == 1 &&
                      (settings_.output != Output::decisions || isatty(STDOUT_FILENO) == 0);
    if (!progress_shown_) return;
    const std::optional<double> share = trace_.lines().share_read();
    std::cerr << fmt::format("\r{} lines{}", trace_.lines().number(),
                             share ? fmt::format(", {:.0f}%", 100 * *share) : "");
  }

  void clear_progress() {
    if (std::exchange(progress_shown_, false)) std::cerr << "\r\x1b[K";
  }

  const ReplaySettings& settings_;
  Trace trace_;
  std::int64_t faults_ = 0;
  std::int64_t named_ = 0;
  std::int64_t next_progress_ = kProgressLines;
  bool progress_shown_ = false;
};

void print_decisions(const ReplaySettings& settings, Reading& reading) {
  ManualClock clock;
  const Limiter limiter(Store::memory(MemoryOptions().clock(clock).max_keys(100'000'000)),
                        settings.rules,
                        LimiterOptions().ticket_lifetime(std::chrono::milliseconds(1)));
  reading.for_each([&](Event& event, std::int64_t /*line*/) {
    auto& [attributes, cost, options] = event.request;
    clock.set(ManualClock::TimePoint(std::chrono::microseconds(event.time)));
    Decision decision = limiter.acquire(attributes, cost, options.hold(false).max_wait({}));
    if (decision.reason() == Reason::invalid_request)
      throw wire::BadRequest(decision.field(), decision.message());
    // A trace does not say when calls end, so their leases run out.
    std::ignore = decision.ticket().detach();
    std::cout << wire::write_decision(decision) << '\n';
  });
}

Report simulate(const ReplaySettings& settings, Reading& reading) {
  const detail::RuleSet rules(settings.rules);
  Simulation simulation(rules, settings.compare, settings.goal);
  ArrivalQueue queue;
  reading.for_each([&](const Event& event, std::int64_t line) {
    queue.push(arrival_of(event, line, rules));
    if (queue.size() > ArrivalQueue::kReach) simulation.add(queue.pop());
  });
  while (queue.size() > 0) simulation.add(queue.pop());
  Report report = simulation.finish();
  reading.add_to(report);
  if (queue.late() > 0) {
    report.notes.push_back(
        fmt::format("{} requests were over {} lines out of order and are counted late; sort the "
                    "trace, oldest first",
                    queue.late(), ArrivalQueue::kReach));
  }
  if (settings.goal) write_suggested_rules(report, settings.rules_yaml);
  return report;
}

}  // namespace

bool replay(const ReplaySettings& settings) {
  Reading reading(settings);
  switch (settings.output) {
    case Output::table:
      std::cout << as_table(simulate(settings, reading));
      break;
    case Output::json:
      std::cout << as_json(simulate(settings, reading));
      break;
    case Output::html:
      std::cout << as_html(simulate(settings, reading));
      break;
    case Output::decisions:
      print_decisions(settings, reading);
      break;
  }
  return reading.complete();
}

}  // namespace sluice::replay
