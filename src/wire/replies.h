#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "sluice/admin.h"
#include "sluice/decision.h"

// Writes the JSON of the HTTP API and of replays.
namespace sluice::wire {

/// Text that is not UTF-8 is percent-escaped, as in a key.
std::string json_string(std::string_view text);

/// A ticket that its caller has to renew.
struct DetachedTicket {
  std::chrono::microseconds renew_after{0};
  std::string text;
};

/// Waits are rounded up to whole milliseconds. A `ticket` without text is left out.
std::string write_decision(const Decision& decision, const DetachedTicket& ticket = {});

/// The items of the first two have the fields that changes.h reads.
std::string write_page(const Page<StoredOverride>& page);
std::string write_page(const Page<Ban>& page);
std::string write_page(const Page<KeyUsage>& page);

}  // namespace sluice::wire
