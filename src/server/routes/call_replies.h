#pragma once

#include "server/http/message.h"
#include "sluice/admin.h"
#include "wire/replies.h"

namespace sluice::server {

/// How many items a change affected, or the problem.
Response reply_to(const CallStatus& status);

template <typename Item>
Response reply_to(const Page<Item>& page) {
  return page.status().ok() ? Response{.body = wire::write_page(page)} : reply_to(page.status());
}

/// A 503 that says when to retry.
Response unavailable(std::string_view cause);

}  // namespace sluice::server
