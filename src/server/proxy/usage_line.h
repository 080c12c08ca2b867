#pragma once

#include <absl/time/time.h>

#include <string>

#include "server/http/head.h"
#include "sluice/request.h"

namespace sluice::server {

struct UsageRecord {
  /// When the call was admitted, which is when its counters were charged.
  absl::Time time;
  Attributes attributes;
  Cost cost;
  /// 0 if the client left before any answer.
  int status = 0;
  bool estimated = false;
  /// The upstream that turned the call down first, if one did.
  std::string_view refused_by;
};

/// A line of JSON. An attribute that is secret, or that repeats a credential of `request`, appears
/// only as its digest.
std::string usage_line(const UsageRecord& record, const Head& request);

}  // namespace sluice::server
