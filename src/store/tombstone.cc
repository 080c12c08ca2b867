#include "store/tombstone.h"

#include "store/receipt.h"

namespace sluice::detail {
namespace {

/// Shorter than the digest of any request.
constexpr std::string_view kCancelled = "cancelled";

}  // namespace

std::shared_ptr<const Admission> make_tombstone() {
  // A record is readable only if it has a check.
  const Check nothing{.key = "{---}-", .claim = {.quota = {.window = kMillisecond}}};
  return std::make_shared<const Admission>(Admission{.request_digest = std::string(kCancelled),
                                                     .receipt = write_receipt({nothing}),
                                                     .outcomes = Outcomes(1)});
}

bool is_tombstone(const Admission& admission) { return admission.request_digest == kCancelled; }

}  // namespace sluice::detail
