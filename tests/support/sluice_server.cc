#include "tests/support/sluice_server.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <csignal>

namespace sluice::test {
namespace {

Arguments joined(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

std::string HttpReply::at(const std::string& pointer) const {
  const boost::json::value root = boost::json::parse(body);
  boost::system::error_code error;
  const boost::json::value* value = root.find_pointer(pointer, error);
  if (value == nullptr) return "absent";
  return value->is_string() ? std::string(value->get_string().subview()) : serialize(*value);
}

std::string HttpClient::request(const std::string& line, const std::string& body,
                                const std::string& headers) {
  const bool has_host = headers.find("Host:") != std::string::npos;
  return fmt::format("{} HTTP/1.1\r\n{}{}Content-Length: {}\r\n\r\n{}", line,
                     has_host ? "" : "Host: 127.0.0.1\r\n", headers, body.size(), body);
}

HttpReply HttpClient::receive() {
  const auto read_more = [this] {
    const std::string bytes = socket_.receive();
    input_ += bytes;
    return !bytes.empty();
  };
  while (input_.find("\r\n\r\n") == std::string::npos) {
    if (!read_more()) return {};
  }
  const std::size_t head_size = input_.find("\r\n\r\n") + 4;
  HttpReply reply{.status = std::stoi(input_.substr(9, 3))};
  static const RE2 header("\r\n([^:\r]+): ([^\r]*)");
  re2::StringPiece head(input_.data(), head_size);
  for (std::string name, value; RE2::FindAndConsume(&head, header, &name, &value);) {
    reply.headers[absl::AsciiStrToLower(name)] = value;
  }
  const std::size_t body_size = std::stoul("0" + reply.headers["content-length"]);
  while (input_.size() < head_size + body_size) {
    if (!read_more()) return {};
  }
  reply.body = input_.substr(head_size, body_size);
  input_.erase(0, head_size + body_size);
  return reply;
}

HttpReply HttpClient::post(const std::string& path, const std::string& body,
                           const std::string& headers) {
  send(request("POST " + path, body, headers));
  return receive();
}

HttpReply HttpClient::get(const std::string& path) {
  send(request("GET " + path));
  return receive();
}

SluiceServer::SluiceServer(const std::string& rules, const Arguments& flags,
                           const Arguments& environment)
    : process_(
          joined({SLUICE_PROGRAM, "serve", "--rules", folder_.write("rules.yaml", rules)}, flags),
          joined({"SLUICE_LISTEN=127.0.0.1:0", "SLUICE_THREADS=2"}, environment)) {
  const auto announced = [this] {
    return RE2::PartialMatch(process_.errors(), R"(listening on http://\S+:(\d+) )", &port_);
  };
  eventually([&] { return announced() || !process_.running(); });
  if (port_ == 0) throw std::runtime_error("sluice did not start: " + process_.errors());
}

int SluiceServer::stop() {
  process_.signal(SIGTERM);
  return process_.wait();
}

}  // namespace sluice::test
