#include "sluice/request.h"

#include <algorithm>

namespace sluice {
namespace {

template <typename Pairs>
auto find_named(Pairs& pairs, std::string_view name) {
  return std::ranges::find_if(pairs, [&](const auto& pair) { return pair.first == name; });
}

template <typename Pairs, typename Value>
void set_named(Pairs& pairs, std::string_view name, Value value) {
  if (const auto found = find_named(pairs, name); found != pairs.end()) {
    found->second = value;
  } else {
    pairs.emplace_back(name, value);
  }
}

}  // namespace

Attributes::Attributes(
    std::initializer_list<std::pair<std::string_view, std::string_view>> values) {
  data_.reserve(values.size());
  for (const auto& [name, value] : values) set(name, value);
}

Attributes& Attributes::set(std::string_view name, std::string_view value) {
  if (!extras_.items.empty())
    std::erase_if(extras_.items, [&](const auto& item) { return item.first == name; });
  set_named(data_, name, value);
  return *this;
}

std::vector<std::string> Attributes::names() const {
  std::vector<std::string> names;
  names.reserve(data_.size());
  for (const auto& [name, value] : data_) names.push_back(name);
  return names;
}

std::optional<std::string_view> Attributes::find(std::string_view name) const {
  const auto found = find_named(data_, name);
  if (found == data_.end()) return std::nullopt;
  return found->second;
}

Cost::Cost(std::int64_t requests) { set("requests", requests); }

Cost::Cost(std::initializer_list<std::pair<std::string_view, std::int64_t>> amounts) {
  for (const auto& [unit, amount] : amounts) set(unit, amount);
}

Cost& Cost::set(std::string_view unit, std::int64_t amount) {
  set_named(data_, unit, amount);
  return *this;
}

std::optional<std::int64_t> Cost::find(std::string_view unit) const {
  const auto found = find_named(data_, unit);
  if (found == data_.end()) return std::nullopt;
  return found->second;
}

AcquireOptions& AcquireOptions::id(std::string value) {
  data_.id = std::move(value);
  return *this;
}

AcquireOptions& AcquireOptions::max_wait(std::chrono::milliseconds value) {
  data_.max_wait = value;
  return *this;
}

AcquireOptions& AcquireOptions::hold(bool value) {
  data_.hold = value;
  return *this;
}

AcquireOptions& AcquireOptions::stop_token(std::stop_token token) {
  data_.stop_token = std::move(token);
  return *this;
}

}  // namespace sluice
