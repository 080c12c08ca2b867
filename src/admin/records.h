#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "admin/listing.h"

// Reads what `listing.h` wrote, also after an editor or a spreadsheet has saved it again.
namespace sluice::admin {

struct Record {
  /// Where it starts in its file.
  std::int64_t line = 0;
  std::string json;
};
using Records = std::vector<Record>;

struct BadLine : std::runtime_error {
  BadLine(std::int64_t number, const std::string& complaint)
      : runtime_error(complaint), line(number) {}

  std::int64_t line;
};

// Both throw BadLine.

/// An array of objects, or objects one after another.
Records read_json_records(std::string_view text);
Records read_csv_records(std::string_view text, const Fields& fields);

}  // namespace sluice::admin
