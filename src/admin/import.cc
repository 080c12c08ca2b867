#include "admin/import.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <span>

#include "admin/records.h"
#include "replay/lines.h"

namespace sluice::admin {
namespace {

constexpr std::size_t kLargestFile = std::size_t{1} << 30;
constexpr std::size_t kLargestRequest = 30'000'000;

Records read_records(const std::string& path, const Fields& fields) {
  replay::Lines file(path);
  const std::string_view text = file.rest(kLargestFile);
  const std::size_t start = text.find_first_not_of(" \t\r\n");
  if (start == std::string_view::npos) throw BadLine(1, "there is nothing to read");
  return text[start] == '[' || text[start] == '{' ? read_json_records(text)
                                                  : read_csv_records(text, fields);
}

/// Sends as many of the records as fit in a request, and returns the others.
std::span<const Record> send_some(const Client& client, std::string_view route,
                                  std::span<const Record> records, Imported& done) {
  std::string body = "[" + records.front().json;
  std::size_t count = 1;
  for (; count < records.size() && body.size() + records[count].json.size() < kLargestRequest;
       ++count)
    body.append(",").append(records[count].json);
  body += ']';
  try {
    done.changed += client.change(route, std::move(body));
  } catch (const Refused& refused) {
    static const RE2 place(R"(^\[(\d+)\][.: ]*)");
    std::size_t index = 0;
    // The server gives no place for a lone item.
    const bool is_placed = RE2::PartialMatch(refused.field, place, &index) || count == 1;
    if (refused.status != 400 || !is_placed || index >= count) throw;
    std::string complaint = refused.what();
    RE2::Replace(&complaint, place, "");
    throw BadLine(records[index].line, complaint);
  }
  done.items += count;
  return records.subspan(count);
}

}  // namespace

Imported import_file(const Client& client, std::string_view route, const Fields& fields,
                     const std::string& path) {
  Imported done;
  const auto progress = [&done] { return fmt::format("the first {} were imported", done.items); };
  try {
    const Records records = read_records(path, fields);
    for (std::span<const Record> rest = records; !rest.empty();)
      rest = send_some(client, route, rest, done);
  } catch (const BadLine& bad) {
    throw std::runtime_error(
        fmt::format("{}, line {}: {} ({})", path == "-" ? "standard input" : path, bad.line,
                    bad.what(), done.items == 0 ? "nothing was imported" : progress()));
  } catch (const std::runtime_error& error) {
    if (done.items == 0) throw;
    throw std::runtime_error(fmt::format("{} ({})", error.what(), progress()));
  }
  return done;
}

}  // namespace sluice::admin
