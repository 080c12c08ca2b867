#include "tests/support/redis_server.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

namespace sluice::test {
namespace {

constexpr int kSlots = 16'384;
constexpr int kSlotsEach = 5462;

void flatten(detail::Reply reply, std::vector<std::string>& out) {
  if (const auto text = reply.text()) out.emplace_back(*text);
  if (const auto error = reply.error()) out.emplace_back(*error);
  if (const auto number = reply.integer()) out.push_back(std::to_string(*number));
  for (std::size_t i = 0; i < reply.size(); ++i) flatten(reply[i], out);
}

void require(const std::function<bool()>& condition, const std::string& what) {
  if (!eventually(condition)) throw std::runtime_error("gave up waiting for " + what);
}

}  // namespace

std::string& RedisServer::program() {
  static const char* const chosen =
      std::getenv("SLUICE_TEST_REDIS");  // NOLINT(concurrency-mt-unsafe)
  static std::string name = chosen != nullptr ? chosen : "redis-server";
  return name;
}

RedisServer::RedisServer(Arguments options, const std::string& sentinel_config) {
  line_ = {program()};
  if (sentinel_config.empty()) {
    options.insert(options.begin(), {"--save", "", "--repl-diskless-sync-delay", "0"});
  } else {
    line_.insert(line_.end(), {folder_.write("sentinel.conf", sentinel_config), "--sentinel"});
  }
  line_.insert(line_.end(),
               {"--bind", "127.0.0.1", "--port", std::to_string(port_), "--dir", folder_.path()});
  line_.insert(line_.end(), options.begin(), options.end());
  start();
}

void RedisServer::start() {
  Process& process = process_.emplace(line_);
  require([&] { return !process.running() || !call({"PING"}).empty(); }, "Redis");
  if (!process.running()) {
    throw std::runtime_error("Redis did not start: " + process.out() + process.errors());
  }
}

void RedisServer::kill() {
  process_.reset();
  const std::scoped_lock lock(mutex_);
  socket_ = {};
}

void RedisServer::pause() const {
  if (!process_) return;
  process_->signal(SIGSTOP);
  const std::string status = fmt::format("/proc/{}/status", process_->id());
  require([&] { return read_file(status).find("(stopped)") != std::string::npos; }, "the pause");
}

void RedisServer::resume() const {
  if (process_) process_->signal(SIGCONT);
}

std::vector<std::string> RedisServer::list(const Arguments& command) {
  std::string bytes;
  detail::append_command_start(bytes, command.size());
  for (const std::string& word : command) detail::append_argument(bytes, word);
  std::vector<std::string> values;
  const std::scoped_lock lock(mutex_);
  // Twice, because a failover closes the connections of the servers it changes.
  for (int attempt = 0; attempt < 2; ++attempt) {
    if (!socket_.is_open()) socket_ = Socket::connect(port_);
    socket_.send(bytes);
    detail::ReplyReader reader;
    for (std::string got = socket_.receive(); !got.empty(); got = socket_.receive()) {
      reader.feed(got);
      if (const auto reply = reader.next()) {
        flatten(*reply, values);
        return values;
      }
    }
    socket_ = {};
  }
  return values;
}

std::string RedisServer::call(const Arguments& command) {
  const std::vector<std::string> values = list(command);
  return values.empty() ? "" : values.front();
}

std::string RedisServer::info(const std::string& field) {
  const std::string all = call({"INFO", "everything"});
  const std::size_t line = all.find("\n" + field + ":");
  if (line == std::string::npos) return "";
  const std::size_t start = line + field.size() + 2;
  return all.substr(start, all.find('\r', start) - start);
}

std::vector<std::string> RedisServer::keys() {
  std::vector<std::string> found = list({"KEYS", "*{*"});
  std::erase_if(found, [](const std::string& key) { return key.ends_with("}instances"); });
  return found;
}

void await_replication(RedisServer& primary, RedisServer& replica) {
  const auto offset = [](RedisServer& server) {
    return std::stoll("0" + server.info("master_repl_offset"));
  };
  require([&] { return replica.info("master_link_status") == "up"; }, "the replica's link");
  const auto written = offset(primary);
  require([&] { return offset(replica) >= written; }, "replication");
}

RedisCluster::RedisCluster(int replicas, const Arguments& options) {
  const std::size_t count = 3 * static_cast<std::size_t>(1 + replicas);
  std::vector<std::string> buses;
  for (std::size_t i = 0; i < count; ++i) {
    Arguments all = {"--cluster-enabled",
                     "yes",
                     "--cluster-port",
                     buses.emplace_back(std::to_string(free_port())),
                     "--cluster-node-timeout",
                     "1000",
                     "--cluster-require-full-coverage",
                     "no",
                     "--repl-ping-replica-period",
                     "1",
                     "--cluster-replica-validity-factor",
                     "0"};
    all.insert(all.end(), options.begin(), options.end());
    RedisServer& added = *nodes_.emplace_back(std::make_unique<RedisServer>(all));
    added.call({"CLUSTER", "SET-CONFIG-EPOCH", std::to_string(i + 1)});
    const int first = static_cast<int>(i) * kSlotsEach;
    if (i < 3) {
      added.call({"CLUSTER", "ADDSLOTSRANGE", std::to_string(first),
                  std::to_string(std::min(first + kSlotsEach, kSlots) - 1)});
    }
    for (std::size_t other = 0; other < i; ++other) {
      added.call(
          {"CLUSTER", "MEET", "127.0.0.1", std::to_string(node(other).port()), buses[other]});
    }
  }
  for (std::size_t i = 3; i < count; ++i) {
    const std::string primary = node(i % 3).call({"CLUSTER", "MYID"});
    require([&] { return node(i).call({"CLUSTER", "REPLICATE", primary}) == "OK"; }, "a replica");
    await_replication(node(i % 3), node(i));
  }
  for (const auto& member : nodes_) {
    require(
        [&] {
          const std::string state = member->call({"CLUSTER", "INFO"});
          const auto listed = std::ranges::count(member->list({"CLUSTER", "SLOTS"}), "127.0.0.1");
          return state.find("cluster_state:ok") != std::string::npos &&
                 state.find("cluster_slots_ok:16384") != std::string::npos &&
                 listed == std::ssize(nodes_);
        },
        "the cluster");
  }
}

std::string RedisCluster::url() const {
  return "redis+cluster://" + nodes_[0]->address() + "," + nodes_[1]->address();
}

std::size_t RedisCluster::first_owner(int slot) {
  return static_cast<std::size_t>(slot / kSlotsEach);
}

void RedisCluster::begin_move(int slot, std::size_t from, std::size_t to) {
  const std::string number = std::to_string(slot);
  node(to).call({"CLUSTER", "SETSLOT", number, "IMPORTING", node(from).call({"CLUSTER", "MYID"})});
  node(from).call({"CLUSTER", "SETSLOT", number, "MIGRATING", node(to).call({"CLUSTER", "MYID"})});
}

bool RedisCluster::move_one_key(int slot, std::size_t from, std::size_t to) {
  const std::string key = node(from).call({"CLUSTER", "GETKEYSINSLOT", std::to_string(slot), "1"});
  if (key.empty()) return false;
  const std::string answer =
      node(from).call({"MIGRATE", "127.0.0.1", std::to_string(node(to).port()), key, "0", "5000"});
  if (answer != "OK" && answer != "NOKEY") throw std::runtime_error("MIGRATE: " + answer);
  return true;
}

void RedisCluster::finish_move(int slot, std::size_t from, std::size_t to) {
  while (move_one_key(slot, from, to)) {
  }
  const std::string owner = node(to).call({"CLUSTER", "MYID"});
  for (const std::size_t index : {to, from, 3 - to - from}) {
    node(index).call({"CLUSTER", "SETSLOT", std::to_string(slot), "NODE", owner});
  }
}

RedisWithSentinel::RedisWithSentinel(const Arguments& primary_options)
    : primary(primary_options),
      replica({"--replicaof", "127.0.0.1", std::to_string(primary.port())}) {
  await_replication(primary, replica);
  sentinel = std::make_unique<RedisServer>(
      Arguments(), fmt::format("sentinel monitor main 127.0.0.1 {} 1\n"
                               "sentinel down-after-milliseconds main 1000\n"
                               "sentinel failover-timeout main 3000\n",
                               primary.port()));
  require(
      [&] {
        return std::ranges::count(sentinel->list({"SENTINEL", "replicas", "main"}), "ok") > 0;
      },
      "the sentinel to see the replica");
}

}  // namespace sluice::test
