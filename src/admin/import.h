#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "admin/listing.h"

namespace sluice::admin {

struct Imported {
  std::size_t items = 0;
  std::int64_t changed = 0;
};

/// Posts the items of a JSON or CSV file to `route`; "-" is standard input. They go in one request
/// if they fit. Throws std::runtime_error, which names the line at fault.
Imported import_file(const Client& client, std::string_view route, const Fields& fields,
                     const std::string& path);

}  // namespace sluice::admin
