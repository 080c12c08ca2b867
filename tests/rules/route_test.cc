#include <gtest/gtest.h>

#include "sluice/sluice.h"

namespace sluice {
namespace {

bool is_on_route(const std::string& route, const std::string& path) {
  const Limiter limiter(
      Store::memory(),
      {Rule::sliding_log("r", 1, std::chrono::hours(1)).when("path", Match::route(route))});
  return !limiter.peek({{"path", path}}).limits().empty();
}

TEST(Route, IgnoresCaseAFinalSlashAndParameters) {
  for (const char* path : {"/users/7/login", "/Users/7/LOGIN/", "/users;a/7;b/login;c=d/"})
    EXPECT_TRUE(is_on_route("/users/*/Login/", path)) << path;
  EXPECT_TRUE(is_on_route("/stra\u00DFe", "/STRASSE"));
  EXPECT_TRUE(is_on_route("/", "/;a"));
}

TEST(Route, MatchesTheWholePathAndAStarOneSegment) {
  for (const char* path :
       {"", "/", "users/7/login", "/users/login", "/users//login", "/users/7/8/login",
        "/users/7/login/x", "/users/7/logins", "/x/users/7/login"})
    EXPECT_FALSE(is_on_route("/users/*/login", path)) << path;
  EXPECT_FALSE(is_on_route("/", ""));
  EXPECT_FALSE(is_on_route("/*", "/"));
}

TEST(Route, ThatCouldNeverMatchIsRefused) {
  for (const char* route : {"", "login", "/a*", "/**", "/{id}", "/a?b"})
    EXPECT_THROW(is_on_route(route, "/"), ConfigError) << route;
}

}  // namespace
}  // namespace sluice
