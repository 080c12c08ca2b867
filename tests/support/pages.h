#pragma once

#include <stdexcept>
#include <string>

#include "sluice/limiter.h"

namespace sluice::test {

/// The items of every page that `read` gives for a cursor. Throws if a page fails.
template <typename Read>
auto all_pages(Read read) {
  auto page = read(std::string());
  auto items = page.items();
  while (page.status().ok() && !page.cursor().empty()) {
    page = read(page.cursor());
    items.insert(items.end(), page.items().begin(), page.items().end());
  }
  if (!page.status().ok()) throw std::runtime_error(page.status().message());
  return items;
}

inline std::vector<KeyUsage> all_usage(const Limiter& limiter, const std::string& rule) {
  return all_pages([&](const std::string& cursor) { return limiter.usage(rule, 0, cursor); });
}

}  // namespace sluice::test
