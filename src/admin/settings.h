#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "server/http/tls.h"

namespace sluice::admin {

/// How to reach a running server.
struct ServerSettings {
  std::string url = "http://127.0.0.1:8080";
  std::string token;
  server::ClientTlsFiles tls;
  /// The longest silence.
  std::chrono::milliseconds timeout = std::chrono::minutes(1);
};

enum class Format : std::uint8_t { table, json, csv };

}  // namespace sluice::admin
