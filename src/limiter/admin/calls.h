#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "limiter/decide/context.h"
#include "rules/request_checks.h"
#include "sluice/admin.h"
#include "support/access.h"

// What the calls of an operator share. They block, so that each reads from top to bottom.
namespace sluice::detail {

/// Sends the operations at once, and waits for all their results. They get longer than a decision
/// does, since nothing stands in for them if they are late.
std::vector<Result> ask_store(const Context& context, const std::vector<OperationPtr>& operations);
Result ask_store(const Context& context, Aside aside);

/// Waits until this instance's decisions follow every change that has been made.
void await_amendments(const Context& context);

CallStatus call_status(Reason reason, Fault fault = {}, std::int64_t changed = 0);
CallStatus invalid(Fault fault);
CallStatus unavailable(const Result& failure);

template <typename Item>
Page<Item> make_page(CallStatus status, std::vector<Item> items = {}, std::string cursor = "") {
  Page<Item> page;
  Access::data(page) = {std::move(status), std::move(items), std::move(cursor)};
  return page;
}

template <typename Item>
Page<Item> bad_cursor() {
  return make_page<Item>(
      invalid({.field = "cursor", .message = "cursor is not one that this list gave"}));
}

}  // namespace sluice::detail
