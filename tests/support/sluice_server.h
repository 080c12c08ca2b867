#pragma once

#include <map>
#include <string>

#include "tests/support/process.h"
#include "tests/support/socket.h"

namespace sluice::test {

struct HttpReply {
  /// 0 if the connection closed instead.
  int status = 0;
  /// By lower-case name.
  std::map<std::string, std::string> headers;
  std::string body;

  /// The body's value at a JSON pointer, as text; strings lose their quotes. "absent" if none.
  [[nodiscard]] std::string at(const std::string& pointer) const;
};

/// One connection, written by hand so that it can also send what is not HTTP.
class HttpClient {
 public:
  explicit HttpClient(int port) : socket_(Socket::connect(port)) {}

  /// `headers` are whole lines. Host is added unless it is among them.
  static std::string request(const std::string& line, const std::string& body = "",
                             const std::string& headers = "");
  void send(const std::string& bytes) const { socket_.send(bytes); }
  HttpReply receive();
  HttpReply post(const std::string& path, const std::string& body, const std::string& headers = "");
  HttpReply get(const std::string& path);
  [[nodiscard]] const Socket& socket() const { return socket_; }

 private:
  Socket socket_;
  std::string input_;
};

/// `sluice serve` on a free port. Throws if it does not come up.
class SluiceServer {
 public:
  explicit SluiceServer(const std::string& rules, const Arguments& flags = {},
                        const Arguments& environment = {});

  [[nodiscard]] int port() const { return port_; }
  [[nodiscard]] Process& process() { return process_; }
  /// On a connection of its own.
  // NOLINTNEXTLINE(modernize-use-nodiscard): often called for its effect
  HttpReply post(const std::string& path, const std::string& body,
                 const std::string& headers = "") const {
    return HttpClient(port_).post(path, body, headers);
  }
  [[nodiscard]] HttpReply get(const std::string& path) const { return HttpClient(port_).get(path); }
  /// Sends SIGTERM and returns the exit status.
  int stop();

 private:
  TempFolder folder_;
  Process process_;
  int port_ = 0;
};

}  // namespace sluice::test
