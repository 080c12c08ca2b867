#include "server/proxy/blocking_call.h"

#include <boost/asio/io_context.hpp>

namespace sluice::server {

bool finish_call(UpstreamCall& call, boost::asio::io_context& context,
                 const std::function<bool()>& goes_on) {
  for (bool ready = true; !ready || (!call.failure() && !call.reply().done());) {
    if (!goes_on()) {
      call.cancel();
      return false;
    }
    if (std::exchange(ready, false)) call.advance([&ready] { ready = true; });
    context.restart();
    context.run_one_for(std::chrono::milliseconds(50));
  }
  return true;
}

}  // namespace sluice::server
