#pragma once

#include <string>
#include <vector>

#include "tests/support/redis_server.h"

// In a dump, each line is a command whose last word is in hex, or starts with the word "ticket".
namespace sluice::test {

/// `name` is like "0.1/rules.yaml".
std::string released_file(const std::string& name);

struct Dump {
  explicit Dump(const std::string& release);

  void restore(RedisServer& redis) const;

  std::vector<Arguments> commands;
  std::vector<std::string> tickets;
};

void print_dump(RedisServer& redis, const std::vector<std::string>& tickets);

}  // namespace sluice::test
