#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "admin/client.h"

namespace sluice::admin {

/// The fields of a kind of item, in the order of their CSV columns. "attributes" stands for one
/// column for each attribute that any item has.
using Fields = std::vector<std::string_view>;

/// One column of a table for people.
struct Column {
  std::string_view heading;
  std::function<std::string(const json::object&)> cell;
  bool is_number = false;
};

void print_table(const Items& items, const std::vector<Column>& columns);
/// An array with one item on each line.
void print_json(const Items& items);
void print_csv(const Items& items, const Fields& fields);

/// An item's attributes as NAME=VALUE, ordered by name.
std::string attributes_text(const json::object& item);
/// Rounded up to seconds, and in its two largest units, like 3d4h.
std::string duration_text(std::int64_t milliseconds);

}  // namespace sluice::admin
