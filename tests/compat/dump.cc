#include "tests/compat/dump.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <fstream>
#include <iterator>
#include <sstream>

namespace sluice::test {

std::string released_file(const std::string& name) { return SLUICE_SOURCE "/tests/compat/" + name; }

Dump::Dump(const std::string& release) {
  std::ifstream file(released_file(release + "/redis.txt"));
  for (std::string line; std::getline(file, line);) {
    std::istringstream text(line);
    Arguments words(std::istream_iterator<std::string>(text), {});
    if (words.front() == "ticket") {
      tickets.push_back(words.back());
      continue;
    }
    words.back() = absl::HexStringToBytes(words.back());
    commands.push_back(std::move(words));
  }
}

void Dump::restore(RedisServer& redis) const {
  for (const Arguments& command : commands) redis.call(command);
}

void print_dump(RedisServer& redis, const std::vector<std::string>& tickets) {
  for (const std::string& ticket : tickets) fmt::print("ticket {}\n", ticket);
  for (const std::string& key : redis.keys()) {
    if (redis.call({"TYPE", key}) == "string") {
      fmt::print("SET {} {}\n", key, absl::BytesToHexString(redis.call({"GET", key})));
      continue;
    }
    const Arguments members = redis.list({"ZRANGE", key, "0", "-1", "WITHSCORES"});
    for (std::size_t i = 0; i < members.size(); i += 2)
      fmt::print("ZADD {} {} {}\n", key, members[i + 1], absl::BytesToHexString(members[i]));
  }
}

}  // namespace sluice::test
