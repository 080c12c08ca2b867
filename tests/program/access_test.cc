#include <gmock/gmock.h>

#include "tests/support/sluice_server.h"

namespace sluice::test {
namespace {

using testing::HasSubstr;

const char* const kRules = "rules: [{name: r, algorithm: sliding_log, limit: 100, window: 1h}]";

std::string bearer(const std::string& token) { return "Authorization: Bearer " + token + "\r\n"; }

TEST(Access, WebPagesCannotDriveTheServer) {
  const SluiceServer server(kRules, {"--allow-host", "limits.internal"});
  for (const char* headers :
       {"Origin: https://evil.example\r\n", "Origin: null\r\n", "Origin: http://127.0.0.1:1\r\n",
        "Sec-Fetch-Site: cross-site\r\n", "Host: rebound.example\r\n",
        "Host: rebound.example:80\r\nOrigin: http://rebound.example:80\r\n",
        "Host: 127.0.0.1.rebound.example\r\n"}) {
    EXPECT_EQ(server.post("/v1/acquire", "{}", headers).status, 403) << headers;
    EXPECT_EQ(server.post("/v1/reset", "{}", headers).status, 403) << headers;
  }
  for (const char* headers :
       {"Host: localhost:80\r\nOrigin: http://localhost:80\r\n", "Host: [::1]:80\r\n",
        "Host: Limits.Internal\r\n", "Host: sluice\r\n"}) {
    EXPECT_EQ(server.post("/v1/peek", "{}", headers).at("/limits/0/remaining"), "100") << headers;
  }
}

TEST(Access, ClientsAndAdministratorsHaveTheirOwnTokens) {
  const TempFolder folder;
  const SluiceServer server(kRules, {"--admin-token-file", folder.write("admin", "root\r\n")},
                            {"SLUICE_TOKEN=client"});
  EXPECT_EQ(server.get("/healthz").status, 200);
  EXPECT_EQ(server.post("/v1/acquire", "{}").headers["www-authenticate"], "Bearer");
  for (const char* wrong : {"", "clien", "clients", "CLIENT"}) {
    EXPECT_EQ(server.post("/v1/acquire", "{}", bearer(wrong)).status, 401);
  }
  EXPECT_EQ(server.post("/v1/acquire", "{}", bearer("client")).status, 200);
  EXPECT_EQ(server.post("/v1/reset", "{}").status, 401);
  EXPECT_EQ(server.post("/v1/reset", "{}", bearer("client")).status, 403);
  EXPECT_EQ(server.post("/v1/reset", "{}", bearer("root")).status, 200);
}

TEST(Access, ClientTokenAloneTurnsAdministrationOff) {
  const SluiceServer server(kRules, {"--token", "client"});
  EXPECT_THAT(server.post("/v1/reset", "{}", bearer("client")).at("/detail"),
              HasSubstr("ADMIN_TOKEN"));
}

TEST(Access, BeyondLoopbackNeedsATokenOrAnOptOut) {
  Process refused({SLUICE_PROGRAM, "serve", "--listen", "0.0.0.0:0"});
  EXPECT_EQ(refused.wait(), 1);
  EXPECT_THAT(refused.errors(), HasSubstr("--no-auth"));
  const SluiceServer open(kRules, {"--listen", "0.0.0.0:0", "--no-auth"});
  EXPECT_EQ(open.post("/v1/acquire", "{}", "Host: sluice.example\r\n").status, 200);
  EXPECT_EQ(open.post("/v1/reset", "{}").status, 403);
}

}  // namespace
}  // namespace sluice::test
