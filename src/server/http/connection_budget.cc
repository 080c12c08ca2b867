#include "server/http/connection_budget.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "sluice/error.h"

namespace sluice::server {
namespace {

/// An epoll instance, its wake-up and its timer.
constexpr std::size_t kDescriptorsPerLoop = 3;
/// For Redis, files, name look-ups, the listening sockets and gRPC's own threads.
constexpr std::size_t kGeneralReserve = 64;
constexpr std::size_t kMostRefusedAtOnce = 32;
constexpr std::size_t kFewestDescriptors = 48;
constexpr std::size_t kMostIdleUpstream = 256;

std::size_t raise_file_limit() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  const rlimit raised{.rlim_cur = files.rlim_max, .rlim_max = files.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : files.rlim_cur;
}

}  // namespace

ConnectionBudget::ConnectionBudget(const Demand& demand) : file_limit_(raise_file_limit()) {
  const std::size_t http_listeners = demand.proxy ? 2 : 1;
  const std::size_t for_loops = http_listeners * demand.threads * kDescriptorsPerLoop;
  if (file_limit_ < for_loops + kFewestDescriptors) {
    throw ConfigError("--threads",
                      fmt::format("--threads {} needs at least {} open files, and the limit is {}; "
                                  "lower it, or raise ulimit -n",
                                  demand.threads, for_loops + kFewestDescriptors, file_limit_));
  }
  descriptors_ = file_limit_ - for_loops;
  most_refused_ = std::min(kMostRefusedAtOnce, descriptors_ / 24);
  descriptors_ -= std::min(kGeneralReserve, descriptors_ / 2) + http_listeners * most_refused_;
  if (demand.proxy) {
    idle_upstream_ = std::min(kMostIdleUpstream, descriptors_ / 8 / demand.threads);
    descriptors_ -= idle_upstream_ * demand.threads;
  }

  const std::array<std::pair<Share*, std::size_t>, 3> wanted = {
      {{&api, demand.max_connections},
       {&proxy, demand.proxy ? demand.max_connections : 0},
       {&grpc, demand.grpc ? SIZE_MAX : 0}}};
  for (const auto& [share, connections] : wanted)
    share->assured_ = std::min(connections, descriptors_ / 8 / share->descriptors_each_);
  const std::size_t unassigned = descriptors_ - descriptors_held();
  for (const auto& [share, connections] : wanted)
    share->most_ = std::min(connections, share->assured_ + unassigned / share->descriptors_each_);
}

std::size_t ConnectionBudget::descriptors_held() const {
  return api.descriptors_held() + proxy.descriptors_held() + grpc.descriptors_held();
}

std::size_t ConnectionBudget::Share::descriptors_held() const {
  return std::max(open.load(), assured_) * descriptors_each_;
}

// Two listeners may both take the last descriptors. The general reserve covers that.
bool ConnectionBudget::Share::has_room() const {
  return open < assured_ ||
         (open < most_ && budget_.descriptors_held() + descriptors_each_ <= budget_.descriptors_);
}

}  // namespace sluice::server
