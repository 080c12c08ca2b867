#pragma once

#include <functional>

#include "server/proxy/upstream_call.h"

namespace sluice::server {

/// Runs `context` on this thread until the call has failed or its reply is whole. It gives up, and
/// returns false, once `goes_on` does; that is asked at least every 50 ms.
bool finish_call(UpstreamCall& call, boost::asio::io_context& context,
                 const std::function<bool()>& goes_on);

}  // namespace sluice::server
