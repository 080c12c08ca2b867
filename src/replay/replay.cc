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
  Reading(const ReplaySettings& settings, Fields fields)
      : settings_(settings), trace_(settings.trace, std::move(fields), settings.times) {}

  /// `take` may throw wire::BadRequest.
  template <typename Take>
  void for_each(Take take) {
    for (Event event; std::cout;) {
      try {
        if (!trace_.next(event)) break;
        take(event, trace_.entries().first_line());
      } catch (const wire::BadRequest& error) {
        on_fault(error.what());
      }
      if (trace_.lines().number() >= next_progress_) show_progress();
    }
    clear_progress();
    if (faults_ > 0) std::cerr << fmt::format("{}: lines not read: {}\n", settings_.trace, faults_);
    if (trace_.lines().truncated())
      std::cerr << settings_.trace << ": the gzip data stops short, so its end is missing\n";
    for (const std::string& complaint : trace_.builder().unmet_mappings())
      std::cerr << fmt::format("{}: {}\n", settings_.trace, complaint);
  }

  [[nodiscard]] const Trace& trace() const { return trace_; }

  [[nodiscard]] bool complete() const {
    return faults_ == 0 && !trace_.lines().truncated() && trace_.builder().unmet_mappings().empty();
  }

  void add_to(Report& report) const {
    report.unreadable_lines = faults_;
    if (faults_ > 0) {
      report.notes.push_back(
          fmt::format("lines that could not be read are left out: {}, the first being line {}",
                      faults_, first_fault_line_));
    }
    if (trace_.lines().truncated())
      report.notes.emplace_back("the gzip data stops short, so the trace's end is missing");
    std::ranges::move(trace_.builder().unmet_mappings(), std::back_inserter(report.notes));
    std::ranges::move(trace_.notes(), std::back_inserter(report.notes));
  }

 private:
  static constexpr std::int64_t kNamedFaults = 10;
  static constexpr std::int64_t kProgressLines = 250'000;

  void on_fault(std::string complaint) {
    const Entries& entries = trace_.entries();
    const std::int64_t line = entries.first_line();
    if (entries.item()) complaint = fmt::format("item {}: {}", *entries.item(), complaint);
    if (faults_ == 0) first_fault_line_ = line;
    faults_ += entries.line_count();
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
  std::int64_t first_fault_line_ = 0;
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
  for (const std::string& note : reading.trace().notes())
    std::cerr << fmt::format("{}: note: {}\n", settings.trace, note);
}

/// The names of the attributes that requests have, for as long as none matches a rule.
class UnmatchedAttributes {
 public:
  void add(const Arrival& arrival, const Attributes& attributes) {
    matched_ = matched_ || !arrival.hits.empty();
    if (matched_ || names_.size() >= kMostKept) return;
    for (std::string& name : attributes.names()) names_.insert(std::move(name));
  }

  [[nodiscard]] std::string note(const std::vector<std::string>& fields) const {
    return fmt::format(
        "no request matches any rule. Attributes found: {}. Fields found: {}. --map NAME=FIELD "
        "takes an attribute from a field",
        list_of_names({names_.begin(), names_.end()}), list_of_names(fields));
  }

 private:
  static constexpr std::size_t kMostKept = 100;

  bool matched_ = false;
  std::set<std::string> names_;
};

Report simulate(const ReplaySettings& settings, Reading& reading) {
  const detail::RuleSet rules(settings.rules);
  Simulation simulation(rules, settings.compare, settings.goal,
                        settings.times.zone.value_or(absl::UTCTimeZone()));
  ArrivalQueue queue;
  UnmatchedAttributes unmatched;
  reading.for_each([&](const Event& event, std::int64_t line) {
    Arrival arrival = arrival_of(event, line, rules);
    unmatched.add(arrival, event.request.attributes);
    queue.push(std::move(arrival));
    if (queue.size() > ArrivalQueue::kReach) simulation.add(queue.pop());
  });
  while (queue.size() > 0) simulation.add(queue.pop());
  Report report = simulation.finish();
  if (const std::vector<std::string> fields = reading.trace().builder().fields_found();
      !report.has_matches() && !fields.empty())
    report.notes.insert(report.notes.begin(), unmatched.note(fields));
  reading.add_to(report);
  if (queue.late() > 0) {
    report.notes.push_back(
        fmt::format("{} requests were over {} lines out of order and are counted late; sort the "
                    "trace, oldest first (first on line {})",
                    queue.late(), ArrivalQueue::kReach, queue.first_late_line()));
  }
  if (settings.goal) write_suggested_rules(report, settings.rules_yaml);
  return report;
}

}  // namespace

bool replay(const ReplaySettings& settings, Fields fields) {
  Reading reading(settings, std::move(fields));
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
