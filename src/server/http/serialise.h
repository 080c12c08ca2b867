#pragma once

#include "server/http/message.h"

namespace sluice::server {

// The bytes of responses. `connection` is the value of that header, if it needs one.

void serialise(std::string& out, const Response& response, std::string_view date,
               std::string_view connection, bool with_body = true);

void serialise(std::string& out, const StreamStart& start, std::string_view connection,
               bool chunked);

void append_chunk(std::string& out, std::string_view bytes, bool last);

}  // namespace sluice::server
