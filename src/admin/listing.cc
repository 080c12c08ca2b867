#include "admin/listing.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <set>

#include "admin/cells.h"
#include "admin/fields.h"

namespace sluice::admin {
namespace {

/// A longer cell pushes its own row out, and not every row.
constexpr std::size_t kWidestColumn = 60;

std::size_t characters_in(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; }));
}

/// Quoted if it could be taken for more than one word.
std::string word_of(std::string_view text) {
  return text.find(' ') == std::string_view::npos ? visible(text) : json_quoted(text);
}

std::string csv_cell(const json::value& value) {
  return value.is_string() ? to_cell(value.get_string().subview()) : printable(text_of(value));
}

struct CsvColumn {
  std::string name;
  bool is_attribute = false;
};

std::vector<CsvColumn> csv_columns(const Items& items, const Fields& fields) {
  std::set<std::string_view> attributes;
  for (const json::object& item : items) {
    for (const auto& attribute : attributes_in(item)) attributes.insert(attribute.key());
  }
  std::vector<CsvColumn> columns;
  for (const std::string_view field : fields) {
    if (field != "attributes") {
      columns.push_back({.name = std::string(field)});
      continue;
    }
    for (const std::string_view name : attributes)
      columns.push_back({.name = std::string(name), .is_attribute = true});
  }
  return columns;
}

}  // namespace

void print_table(const Items& items, const std::vector<Column>& columns) {
  std::vector<std::string> lines(items.size() + 1);
  for (const Column& column : columns) {
    std::vector<std::string> cells = {std::string(column.heading)};
    for (const json::object& item : items) cells.push_back(printable(column.cell(item)));
    if (std::all_of(cells.begin() + 1, cells.end(), std::mem_fn(&std::string::empty))) continue;
    std::size_t width = 0;
    for (const std::string& cell : cells)
      width = std::max(width, std::min(kWidestColumn, characters_in(cell)));
    for (std::size_t i = 0; i < cells.size(); ++i) {
      lines[i] += column.is_number ? fmt::format("{:>{}}  ", cells[i], width)
                                   : fmt::format("{:<{}}  ", cells[i], width);
    }
  }
  for (const std::string& line : lines)
    std::cout << absl::StripTrailingAsciiWhitespace(line) << '\n';
}

void print_json(const Items& items) {
  std::string_view before = "\n";
  std::cout << '[';
  for (const json::object& item : items)
    std::cout << std::exchange(before, ",\n") << printable(json::serialize(item));
  std::cout << (items.empty() ? "]\n" : "\n]\n");
}

void print_csv(const Items& items, const Fields& fields) {
  const std::vector<CsvColumn> columns = csv_columns(items, fields);
  std::vector<std::string> cells;
  const auto end_row = [&cells] {
    std::cout << fmt::format("{}\n", fmt::join(cells, ","));
    cells.clear();
  };
  for (const auto& [name, is_attribute] : columns)
    cells.push_back(to_cell(is_attribute ? std::string(kAttributeHeading) + name : name));
  end_row();
  for (const json::object& item : items) {
    for (const auto& [name, is_attribute] : columns)
      cells.push_back(csv_cell(field_in(is_attribute ? attributes_in(item) : item, name)));
    end_row();
  }
}

std::string attributes_text(const json::object& item) {
  std::vector<std::string> pairs;
  for (const auto& attribute : attributes_in(item))
    pairs.push_back(word_of(attribute.key()) + '=' + word_of(text_of(attribute.value())));
  std::ranges::sort(pairs);
  return pairs.empty() ? "(shared)" : fmt::to_string(fmt::join(pairs, " "));
}

std::string duration_text(std::int64_t milliseconds) {
  constexpr auto kUnits = std::to_array<std::pair<std::int64_t, char>>(
      {{86'400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}});
  std::int64_t seconds = (milliseconds / 1000) + (milliseconds % 1000 > 0 ? 1 : 0);
  std::string text;
  for (const auto& [length, unit] : kUnits) {
    const bool is_second_unit = !text.empty();
    if (seconds >= length) text += fmt::format("{}{}", seconds / length, unit);
    if (is_second_unit) break;
    seconds %= length;
  }
  return text.empty() ? "0s" : text;
}

}  // namespace sluice::admin
