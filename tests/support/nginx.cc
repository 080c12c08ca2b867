#include "tests/support/nginx.h"

#include <fmt/format.h>

namespace sluice::test {
namespace {

std::string whole_configuration(const std::string& http) {
  std::string temporary;
  for (const char* kind : {"client_body", "proxy", "fastcgi", "uwsgi", "scgi"})
    temporary += fmt::format("{0}_temp_path {0};\n", kind);
  return fmt::format(
      "daemon off; master_process off; pid pid;\nevents {{}}\nhttp {{\naccess_log off;\n{}{}\n}}\n",
      temporary, http);
}

}  // namespace

void await_port(Process& process, int port) {
  const bool settled =
      eventually([&] { return !process.running() || Socket::connect(port).is_open(); });
  if (!settled || !process.running())
    throw std::runtime_error("a server did not start: " + process.out() + process.errors());
}

Nginx::Nginx(const std::string& http, int port)
    : process_({"nginx", "-e", "stderr", "-p", folder_.path(), "-c",
                folder_.write("nginx.conf", whole_configuration(http))}) {
  await_port(process_, port);
}

}  // namespace sluice::test
