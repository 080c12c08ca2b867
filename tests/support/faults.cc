#include "tests/support/faults.h"

#include <map>
#include <thread>

#include "tests/support/fault_proxy.h"
#include "tests/support/redis_server.h"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;
using std::this_thread::sleep_for;

Fault on_server(const Arguments& options, const std::function<void(RedisServer&)>& strike) {
  const auto redis = std::make_shared<RedisServer>(options);
  return {.url = redis->url(), .strike = [redis, strike] { strike(*redis); }};
}

Fault on_network(const std::function<void(FaultProxy&)>& strike) {
  const auto redis = std::make_shared<RedisServer>();
  const auto proxy = std::make_shared<FaultProxy>(redis->port());
  return {.url = proxy->url(), .strike = [redis, proxy, strike] { strike(*proxy); }};
}

Fault restart(milliseconds outage, bool durable) {
  Fault fault = on_server({"--appendonly", durable ? "yes" : "no"}, [outage](RedisServer& redis) {
    redis.kill();
    sleep_for(outage);
    redis.start();
    eventually([&] { return redis.call({"PING"}) == "PONG"; });
  });
  fault.keeps_state = durable;
  return fault;
}

Fault between_commands(milliseconds outage, const Arguments& breaking, const Arguments& mending) {
  return on_server({}, [=](RedisServer& redis) {
    redis.call(breaking);
    sleep_for(outage);
    redis.call(mending);
  });
}

Fault pause(milliseconds outage) {
  return on_server({}, [outage](RedisServer& redis) {
    redis.pause();
    sleep_for(outage);
    redis.resume();
  });
}

Fault script_flush(milliseconds outage) {
  Fault fault = on_server({}, [outage](RedisServer& redis) {
    for (int i = 0; i < 20; ++i) {
      redis.call({"SCRIPT", "FLUSH"});
      sleep_for(outage / 20);
    }
  });
  fault.harmless = true;
  return fault;
}

Fault busy_script(milliseconds outage) {
  return on_server({"--busy-reply-threshold", "20"}, [outage](RedisServer& redis) {
    const Socket culprit = Socket::connect(redis.port());
    culprit.send(detail::command({"EVAL", "for i = 1, 1e10 do end", "0"}));
    sleep_for(outage);
    redis.call({"SCRIPT", "KILL"});
    std::ignore = culprit.receive();
  });
}

Fault loading(milliseconds outage) {
  const Arguments options = {"--enable-debug-command",
                             "yes",
                             "--key-load-delay",
                             std::to_string(outage / 1us / 500),
                             "--loading-process-events-interval-bytes",
                             "1024"};
  return on_server(options, [](RedisServer& redis) {
    redis.call({"CONFIG", "SET", "rdbcompression", "no"});
    redis.call({"DEBUG", "POPULATE", "200", "filler", "1024"});
    redis.call({"DEBUG", "RELOAD"});
  });
}

Fault lost_replies(milliseconds outage) {
  return on_network([outage](FaultProxy& proxy) {
    for (int i = 0; i < 20; ++i) {
      proxy.lose_reply_to("EVALSHA");
      eventually([&] { return proxy.reply_was_lost(); });
      sleep_for(outage / 20);
    }
  });
}

template <typename Value>
Fault network_setting(milliseconds outage, std::atomic<Value> FaultProxy::* setting, Value value) {
  return on_network([=](FaultProxy& proxy) {
    proxy.*setting = value;
    sleep_for(outage);
    proxy.*setting = Value();
  });
}

Fault sentinel_failover(bool planned) {
  const auto group = std::make_shared<RedisWithSentinel>();
  const auto strike = [group, planned] {
    if (planned) {
      eventually([&] { return group->sentinel->call({"SENTINEL", "FAILOVER", "main"}) == "OK"; });
    } else {
      group->primary.kill();
    }
    eventually([&] {
      return group->sentinel->list({"SENTINEL", "get-master-addr-by-name", "main"}).at(1) ==
             std::to_string(group->replica.port());
    });
  };
  return {.url = group->url(), .strike = strike, .keeps_state = false};
}

Fault cluster_failover(bool planned) {
  const auto cluster = std::make_shared<RedisCluster>(1);
  const auto strike = [cluster, planned] {
    if (planned) {
      cluster->node(3).call({"CLUSTER", "FAILOVER"});
    } else {
      cluster->node(0).kill();
    }
    eventually([&] { return cluster->node(3).call({"ROLE"}) == "master"; });
  };
  return {.url = cluster->url(), .strike = strike, .keeps_state = planned};
}

Fault resharding() {
  const auto cluster = std::make_shared<RedisCluster>();
  const auto strike = [cluster] {
    std::map<int, std::size_t> owners;
    for (std::size_t from = 0; from < 3; ++from) {
      for (const std::string& key : cluster->node(from).list({"KEYS", "*}shared:*"})) {
        owners[std::stoi(cluster->node(from).call({"CLUSTER", "KEYSLOT", key}))] = from;
      }
    }
    if (owners.empty()) throw std::runtime_error("there is nothing to reshard");
    for (const auto& [slot, from] : owners) {
      const std::size_t to = (from + 1) % 3;
      cluster->begin_move(slot, from, to);
      do {
        sleep_for(20ms);
      } while (cluster->move_one_key(slot, from, to));
      cluster->finish_move(slot, from, to);
    }
  };
  return {.url = cluster->url(), .strike = strike, .harmless = true};
}

using Maker = std::function<Fault(milliseconds)>;

const std::vector<std::pair<std::string, Maker>>& makers() {
  static const std::vector<std::pair<std::string, Maker>> all = {
      {"kill_and_restart_empty", [](auto outage) { return restart(outage, false); }},
      {"kill_and_restart_from_aof", [](auto outage) { return restart(outage, true); }},
      {"pause", pause},
      {"script_flush", script_flush},
      {"lost_replies", lost_replies},
      {"dropped_traffic",
       [](auto outage) { return network_setting(outage, &FaultProxy::dropping, true); }},
      {"delayed_requests",
       [](auto outage) { return network_setting(outage, &FaultProxy::request_delay, outage / 4); }},
      {"full_memory",
       [](auto outage) {
         return between_commands(outage, {"CONFIG", "SET", "maxmemory", "1"},
                                 {"CONFIG", "SET", "maxmemory", "0"});
       }},
      {"read_only",
       [](auto outage) {
         return between_commands(outage, {"REPLICAOF", "127.0.0.1", std::to_string(free_port())},
                                 {"REPLICAOF", "NO", "ONE"});
       }},
      {"busy_script", busy_script},
      {"loading", loading},
      {"sentinel_failover", [](auto) { return sentinel_failover(false); }},
      {"sentinel_planned_failover", [](auto) { return sentinel_failover(true); }},
      {"cluster_failover", [](auto) { return cluster_failover(false); }},
      {"cluster_planned_failover", [](auto) { return cluster_failover(true); }},
      {"resharding", [](auto) { return resharding(); }}};
  return all;
}

}  // namespace

const std::vector<std::string>& fault_names() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> found;
    for (const auto& [name, maker] : makers()) found.push_back(name);
    return found;
  }();
  return names;
}

Fault prepare_fault(const std::string& name, milliseconds outage) {
  for (const auto& [known, maker] : makers()) {
    if (known == name) return maker(outage);
  }
  throw std::invalid_argument("no such fault: " + name);
}

}  // namespace sluice::test
