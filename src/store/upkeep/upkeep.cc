#include "store/upkeep/upkeep.h"

#include <fmt/format.h>

namespace sluice::detail {

void Upkeep::on_answer(const OperationPtr& operation, Micros deadline, Micros now, Result& result) {
  const auto* settle = std::get_if<Settle>(operation.get());
  // A ticket that is settled twice during an outage counts once.
  const bool is_second = settle != nullptr && recovery_.has_queued(settle->ticket);
  recovery_.on_answer(operation, result);
  news_.on_answer(*operation, result);
  if (is_second) return;
  const Micros began = deadline - channel_.timeout();
  last_seen_.note(*operation, result, now, began > arrears_.all_due_since());
}

void Upkeep::on_late_result(const Operation& operation, const Result& result) {
  if (!arrears_.on_late_result(operation, result)) recovery_.on_late_result(operation, result);
}

bool Upkeep::catch_up() {
  recovery_.retry();
  news_.flush();
  return arrears_.send_some();
}

void Upkeep::report_leftovers() const {
  if (recovery_.backlog() > 0) {
    channel_.log(LogLevel::warning,
                 fmt::format("{} settlements never reached Redis: their estimates stand, and "
                             "their leases will run out",
                             recovery_.backlog()));
  }
  if (arrears_.size() > 0) {
    channel_.log(
        LogLevel::warning,
        fmt::format("{} records of what an outage admitted never reached Redis", arrears_.size()));
  }
}

}  // namespace sluice::detail
