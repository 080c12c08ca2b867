#pragma once

#include <functional>
#include <string>

#include "limiter/tickets/tickets.h"

namespace sluice::detail {

/// Returns the charges of an id's admission, at most once however many instances try. Thread-safe.
///
/// A ticket settles only once. Without one, the first to record a permit refunds at the marks.
class ChargeReturns {
 public:
  enum class Answer : std::uint8_t { returned, nothing_to_return, store_unavailable };
  using Done = std::function<void(Answer)>;

  /// `on_refund` hears the key of each counter that got quota back.
  ChargeReturns(const Context& context, const Tickets& tickets,
                std::function<void(const std::string&)> on_refund)
      : context_(context), tickets_(tickets), on_refund_(std::move(on_refund)) {}

  /// `done` must keep the limiter alive.
  void give_back(const Admission& admission, Done done) const;

 private:
  void refund(const OperationPtr& whole, const Record& permit, Done done) const;

  const Context& context_;
  const Tickets& tickets_;
  std::function<void(const std::string&)> on_refund_;
};

}  // namespace sluice::detail
