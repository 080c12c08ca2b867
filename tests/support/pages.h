#pragma once

#include <stdexcept>
#include <string>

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

}  // namespace sluice::test
