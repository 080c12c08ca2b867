#pragma once

#include "bench/measure.h"
#include "tests/support/process.h"

namespace sluice::bench {

/// Loads a server over 64 connections. `script` is Lua that shapes the requests. The figures are
/// requests per second, and the server's microseconds of CPU for each.
std::function<Figures()> under_wrk(const test::Process& server, int port, const std::string& path,
                                   const std::string& script, std::chrono::seconds span = 2s);

/// The figure is the median microseconds of a GET.
std::function<Figures()> latency_under_wrk(int port, const std::string& path, int connections);

}  // namespace sluice::bench
