#include "replay/fair_run.h"

#include <algorithm>

namespace sluice::replay {

const detail::ShareTerms& FairRun::open(const Hit& hit, const detail::Claim& claim,
                                        detail::Micros now) {
  while (values_.review_one(now)) {
  }
  check_.key = hit.key;
  check_.claim = claim;
  return state_.emplace(values_.read(check_, now)).work_out_terms();
}

void FairRun::record(const detail::Outcome& outcome, const detail::Counter& counter) {
  const std::optional<detail::Membership>& member = check_.claim.sharing->fair;
  if (!state_ || !member) return;
  state_->note_decision(outcome, counter);
  values_.write(check_, *state_);

  if (members_.size() >= kMostReported && !members_.contains(member->name)) return;
  MemberFigures& figures = members_[member->name];
  if (!figures.name && !member->name.empty()) figures.name = member->name.substr(1);
  if (!outcome.fits) ++figures.tally.denied;
  if (outcome.mark.at == detail::Mark::kUncounted) return;
  ++figures.tally.admitted;
  figures.admitted_cost = std::min(INT64_MAX / 2, figures.admitted_cost + check_.claim.cost);
}

std::vector<MemberFigures> FairRun::busiest(std::size_t most) const {
  std::vector<MemberFigures> all;
  all.reserve(members_.size());
  for (const auto& [name, figures] : members_) all.push_back(figures);
  std::ranges::sort(all, {}, [](const MemberFigures& one) {
    return std::pair(-one.tally.admitted - one.tally.denied, one.name);
  });
  all.resize(std::min(most, all.size()));
  return all;
}

}  // namespace sluice::replay
