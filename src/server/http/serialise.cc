#include "server/http/serialise.h"

#include <fmt/compile.h>
#include <fmt/format.h>

namespace sluice::server {
namespace {

void start_head(std::string& out, int status, std::string_view reason,
                std::string_view connection) {
  out.append("HTTP/1.1 ").append(fmt::to_string(status)).append(" ").append(reason).append("\r\n");
  if (!connection.empty()) out.append("Connection: ").append(connection).append("\r\n");
}

void add_length(std::string& out, std::uint64_t length) {
  out.append("Content-Length: ").append(fmt::to_string(length)).append("\r\n");
}

}  // namespace

void serialise(std::string& out, const Response& response, std::string_view date,
               std::string_view connection, bool with_body) {
  start_head(out, response.status, status_text(response.status), connection);
  add_length(out, response.body.size());
  out.append("Date: ").append(date).append("\r\nCache-Control: no-store\r\n");
  if (!response.body.empty()) {
    out.append("Content-Type: ")
        .append(response.content_type)
        .append("\r\nX-Content-Type-Options: nosniff\r\n");
  }
  out.append(response.headers).append("\r\n");
  if (with_body) out.append(response.body);
}

void serialise(std::string& out, const StreamStart& start, std::string_view connection,
               bool chunked) {
  start_head(out, start.status, start.reason, connection);
  if (start.length) add_length(out, *start.length);
  if (chunked) out.append("Transfer-Encoding: chunked\r\n");
  out.append(start.headers).append("\r\n");
}

void append_chunk(std::string& out, std::string_view bytes, bool last) {
  if (!bytes.empty())
    out.append(fmt::format(FMT_COMPILE("{:x}\r\n"), bytes.size())).append(bytes).append("\r\n");
  if (last) out.append("0\r\n\r\n");
}

}  // namespace sluice::server
