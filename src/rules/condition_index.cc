#include "rules/condition_index.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "rules/index_terms.h"
#include "rules/route.h"
#include "support/access.h"

namespace sluice::detail {

/// The `when`s that are left after some attributes have been looked up.
class ConditionIndex::Node {
 public:
  /// Moves each place that has a requirement at this depth into the nodes under its terms.
  void divide(const std::vector<Requirements>& requirements, std::size_t depth);

  /// Visits the places of each node that the request reaches. A place may be in several of them.
  void search(const Attributes& attributes, Visit visit) const;

  /// Those that are not divided any further, ascending.
  Places places;

 private:
  /// Testing this many `when`s, or seeking this many attributes, costs about as much as hashing.
  static constexpr std::size_t kFew = 2;

  /// By attribute. Null in most nodes.
  std::unique_ptr<absl::flat_hash_map<std::string, Branch>> branches_;
};

/// The nodes under the values of one attribute.
class ConditionIndex::Branch {
 public:
  Node& node_for(const Term& term) {
    Table& table = *tables().at(static_cast<std::size_t>(term.kind));
    const auto place = std::ranges::lower_bound(table.lengths, term.length);
    if (place == table.lengths.end() || *place != term.length)
      table.lengths.insert(place, term.length);
    return table.nodes[term.text];
  }

  void divide(const std::vector<Requirements>& requirements, std::size_t depth) {
    for (Table* table : tables()) {
      for (auto& [text, node] : table->nodes) node.divide(requirements, depth);
    }
  }

  void search(std::string_view value, const Attributes& attributes, Visit visit) const {
    const auto look_up = [&](const Table& table, std::string_view text) {
      const auto found = table.nodes.find(absl::string_view(text.data(), text.size()));
      if (found != table.nodes.end()) found->second.search(attributes, visit);
    };
    const auto look_up_starts = [&](const Table& table, std::string_view text) {
      for (const std::size_t bytes : table.lengths) {
        if (bytes > text.size()) break;
        look_up(table, text.substr(0, bytes));
      }
    };
    if (!exact_.nodes.empty()) look_up(exact_, value);
    look_up_starts(prefixes_, value);
    if (!routes_.nodes.empty()) look_up_starts(routes_, route_form(value));
    if (networks_.nodes.empty()) return;
    if (const std::optional<IpAddress> address = parse_address(value)) {
      for (const std::size_t bits : networks_.lengths)
        look_up(networks_, network_key(*address, bits));
    }
  }

 private:
  /// For the terms of one kind.
  struct Table {
    absl::flat_hash_map<std::string, Node> nodes;
    /// Those that the terms have, ascending. Each costs a look-up.
    std::vector<std::size_t> lengths;
  };

  /// In the order of Term::Kind.
  std::array<Table*, 4> tables() { return {&exact_, &prefixes_, &networks_, &routes_}; }

  Table exact_;
  Table prefixes_;
  Table networks_;
  Table routes_;
};

void ConditionIndex::Node::divide(const std::vector<Requirements>& requirements,
                                  std::size_t depth) {
  if (places.size() <= kFew) return;
  auto branches = std::make_unique<absl::flat_hash_map<std::string, Branch>>();
  for (const std::uint32_t place : std::exchange(places, {})) {
    if (depth == requirements[place].size()) {
      places.push_back(place);
      continue;
    }
    const Requirement& requirement = requirements[place][depth];
    Branch& branch = (*branches)[requirement.attribute];
    for (const Term& term : requirement.terms) branch.node_for(term).places.push_back(place);
  }
  for (auto& [attribute, branch] : *branches) branch.divide(requirements, depth + 1);
  if (!branches->empty()) branches_ = std::move(branches);
}

void ConditionIndex::Node::search(const Attributes& attributes, Visit visit) const {
  const auto search_by = [&](const auto& values) {
    for (const auto& [name, value] : values) {
      const auto found = branches_->find(name);
      if (found != branches_->end()) found->second.search(value, attributes, visit);
    }
  };
  if (branches_ && branches_->size() <= kFew) {
    for (const auto& [name, branch] : *branches_) {
      if (const auto value = attributes.find(name)) branch.search(*value, attributes, visit);
    }
  } else if (branches_) {
    search_by(Access::data(attributes));
  }
  if (branches_) search_by(Access::extras(attributes).items);
  // These come last, so that a match from the branches spares the later ones among them.
  if (!places.empty()) visit(places);
}

ConditionIndex::ConditionIndex(const std::vector<const When*>& list) {
  if (list.empty()) return;
  auto root = std::make_shared<Node>();
  root->places.resize(list.size());
  std::iota(root->places.begin(), root->places.end(), 0U);
  root->divide(choose_requirements(list), 0);
  root_ = std::move(root);
}

std::optional<std::size_t> ConditionIndex::first(const Attributes& attributes, Holds holds) const {
  std::optional<std::size_t> found;
  if (!root_) return found;
  root_->search(attributes, [&](const Places& places) {
    for (const std::size_t place : places) {
      if (found && place >= *found) return;
      if (holds(place)) found = place;
    }
  });
  return found;
}

ConditionIndex::Places ConditionIndex::all(const Attributes& attributes, Holds holds) const {
  Places found;
  if (!root_) return found;
  root_->search(attributes, [&](const Places& places) {
    std::ranges::copy_if(places, std::back_inserter(found), holds);
  });
  if (found.size() > 1) {
    std::ranges::sort(found);
    found.erase(std::ranges::unique(found).begin(), found.end());
  }
  return found;
}

}  // namespace sluice::detail
