#include "rules/index_terms.h"

#include <absl/container/flat_hash_map.h>
#include <absl/hash/hash.h>

#include <algorithm>

#include "rules/route.h"

namespace sluice::detail {
namespace {

constexpr std::size_t kMostRequirements = 3;
/// A `when` is filed under each combination of its terms. Several lists together may not make more
/// than this, or than the first of them has, so the index stays in proportion to the rules.
constexpr std::size_t kMostCombinations = 16;

Term text_term(MatchSpec::Kind kind, const std::string& text) {
  if (kind == MatchSpec::Kind::equals) return {Term::Kind::exact, text};
  if (kind == MatchSpec::Kind::prefix) return {Term::Kind::prefix, text, text.size()};
  std::string start = route_form(text);
  start.resize(std::min(start.size(), start.find('*')));
  return {Term::Kind::route, start, start.size()};
}

/// Empty if the match can pass a value that no term describes, or an absent one.
std::vector<Term> terms_of(const MatchSpec& match) {
  std::vector<Term> terms;
  switch (match.kind) {
    case MatchSpec::Kind::equals:
    case MatchSpec::Kind::prefix:
    case MatchSpec::Kind::route:
      terms.push_back(text_term(match.kind, match.text));
      if (!match.usual.empty()) terms.push_back(text_term(match.kind, match.usual));
      break;
    case MatchSpec::Kind::cidr: {
      const Network network = *Network::parse(match.text);
      return {
          {Term::Kind::network, network_key(network.address(), network.bits()), network.bits()}};
    }
    case MatchSpec::Kind::any_of:
      for (const MatchSpec& part : match.parts) {
        std::vector<Term> more = terms_of(part);
        if (more.empty()) return {};
        std::ranges::move(more, std::back_inserter(terms));
      }
      std::ranges::sort(terms);
      terms.erase(std::ranges::unique(terms).begin(), terms.end());
      break;
    case MatchSpec::Kind::all_of:
      for (const MatchSpec& part : match.parts) {
        if (terms.empty()) terms = terms_of(part);
      }
      break;
    case MatchSpec::Kind::regex:
    case MatchSpec::Kind::negate:
      break;
  }
  return terms;
}

/// How many conditions name each term. A collision of hashes can only cost speed.
class TermCounts {
 public:
  void add(const Requirement& requirement) {
    for (const Term& term : requirement.terms) ++counts_[hash(requirement, term)];
  }

  /// The count of its most common term.
  [[nodiscard]] std::size_t of(const Requirement& requirement) const {
    std::size_t most = 0;
    for (const Term& term : requirement.terms)
      most = std::max(most, counts_.at(hash(requirement, term)));
    return most;
  }

 private:
  static std::size_t hash(const Requirement& requirement, const Term& term) {
    return absl::HashOf(requirement.attribute, term.kind, term.text);
  }

  absl::flat_hash_map<std::size_t, std::size_t> counts_;
};

Requirements most_selective(Requirements all, const TermCounts& counts) {
  std::vector<std::pair<std::size_t, std::size_t>> ranking;
  ranking.reserve(all.size());
  for (std::size_t i = 0; i < all.size(); ++i) ranking.emplace_back(counts.of(all[i]), i);
  std::ranges::sort(ranking);

  Requirements chosen;
  std::size_t combinations = 1;
  for (const auto& [count, i] : ranking) {
    if (chosen.size() == kMostRequirements) break;
    const std::size_t with_it = combinations * all[i].terms.size();
    if (combinations > 1 && with_it > std::max(combinations, kMostCombinations)) continue;
    combinations = with_it;
    chosen.push_back(std::move(all[i]));
  }
  return chosen;
}

}  // namespace

std::vector<Requirements> choose_requirements(
    const std::vector<const std::vector<ConditionSpec>*>& list) {
  std::vector<Requirements> chosen;
  TermCounts counts;
  for (const auto* when : list) {
    Requirements& all = chosen.emplace_back();
    for (const ConditionSpec& condition : *when) {
      if (std::vector<Term> terms = terms_of(condition.match); !terms.empty())
        counts.add(all.emplace_back(Requirement{condition.attribute, std::move(terms)}));
    }
  }
  for (Requirements& own : chosen) own = most_selective(std::move(own), counts);
  return chosen;
}

std::string network_key(const IpAddress& address, std::size_t bits) {
  const IpAddress first = first_address(address, bits);
  // Leaving out the zeros of a mapped IPv4 address keeps its key short enough to need no memory.
  const auto* const start =
      std::ranges::find_if(first, [](std::uint8_t byte) { return byte != 0; });
  return std::string(start, first.end()) + static_cast<char>(bits);
}

}  // namespace sluice::detail
