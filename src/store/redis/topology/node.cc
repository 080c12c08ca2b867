#include "store/redis/topology/node.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <array>

#include "store/redis/protocol/batch_reply.h"
#include "store/redis/protocol/wire.h"
#include "support/thread.h"

namespace sluice::detail {
namespace {

constexpr std::size_t kMostCallsInFlight = 1024;
constexpr Micros kFirstBackOff = 10 * kMillisecond;
// Short enough to be back within a second of Redis, even after an attempt that hangs.
constexpr Micros kLongestBackOff = 320 * kMillisecond;

/// Errors with which a server refuses every call before running it.
bool means_down(std::string_view error) {
  constexpr auto kCodes = std::to_array<std::string_view>(
      {"OOM", "LOADING", "BUSY", "READONLY", "MASTERDOWN", "NOREPLICAS", "MISCONF", "NOAUTH"});
  return std::ranges::find(kCodes, error.substr(0, error.find(' '))) != kCodes.end();
}

bool lacks_module(std::string_view error) {
  return error.starts_with("NOPERM") ||
         absl::StrContains(absl::AsciiStrToLower(std::string(error)), "unknown command") ||
         absl::StrContains(std::string(error), "unsupported command");
}

template <typename Action>
void for_each_call(const Batch& batch, Action action) {
  for (const Batch::Entry& entry : batch.entries()) std::ranges::for_each(entry.calls, action);
}

}  // namespace

Node::Node(const Site& site, Address address, Hooks hooks)
    : site_(site), address_(std::move(address)), hooks_(std::move(hooks)), reconnect_(site.loop) {
  connect();
}

void Node::connect() {
  connection_ = std::make_unique<Connection>(
      site_.loop, site_.target(address_), [this](const Trouble& trouble) { on_trouble(trouble); });
  // INFO tells the policy also where CONFIG is forbidden. The script waits for its answer, because
  // Redis hangs up on a large command from a client that has not logged in.
  connection_->send(command({"INFO", "memory"}), [this](Reply reply) {
    if (const std::string_view error = reply.error().value_or(""); error.starts_with("NOAUTH")) {
      on_trouble(setup_trouble(error));
      return;
    }
    check_eviction_policy(reply);
    probe(site_.settings.use_module);
  });
}

// An empty batch finds the module or loads the script, reads the clock, and fails on a replica or
// a full server.
void Node::probe(bool module) {
  engine_ = module ? Engine::module : Engine::script_to_send;
  connection_->send(command_for(Batch()), [this, module](Reply reply) {
    if (module && lacks_module(reply.error().value_or(""))) {
      probe(false);
    } else {
      on_probe(reply);
    }
  });
}

std::string Node::command_for(const Batch& batch) {
  const auto command = [&](std::string_view verb, std::string_view script) {
    return batch.to_command(verb, script, site_.key_prefix, clock_);
  };
  if (engine_ == Engine::module) return command(kModuleCommand, kProtocolVersion);
  if (engine_ == Engine::script_loaded) return command("EVALSHA", site_.script.sha);
  engine_ = Engine::script_loaded;
  return command("EVAL", site_.script.source);
}

void Node::check_eviction_policy(Reply info) {
  static const RE2 line(R"(maxmemory_policy:([\w-]+))");
  std::string policy;
  if (!RE2::PartialMatch(info.text().value_or(""), line, &policy) || policy == "noeviction" ||
      std::exchange(warned_of_eviction_, true)) {
    return;
  }
  site_.settings.log(LogLevel::warning,
                     fmt::format("Redis at {} has maxmemory-policy {}: when it is full, eviction "
                                 "will drop counters and reset their limits; use noeviction",
                                 address_.to_string(), policy));
}

void Node::on_probe(Reply reply) {
  const std::optional<Micros> now = time_of(reply);
  if (!now) {
    on_trouble(setup_trouble(reply.error().value_or("it does not run the script")));
    return;
  }
  note_time(*now);
  if (trouble_) {
    site_.settings.log(LogLevel::info, fmt::format("Redis at {} is answering again; decisions are "
                                                   "exact",
                                                   address_.to_string()));
  }
  trouble_.reset();
  if (engine_ == Engine::module)
    site_.settings.log(LogLevel::info,
                       fmt::format("Redis at {} has the Sluice module", address_.to_string()));
  serving_ = tried_ = true;
  failures_ = 0;
  send_soon();
  hooks_.on_change();
}

void Node::note_time(Micros redis_now) {
  clock_ = {.last_seen = redis_now, .offset = redis_now - steady_micros()};
}

void Node::on_trouble(const Trouble& trouble) {
  const bool was_serving = serving_;
  const std::string message =
      fmt::format("Redis at {} is unavailable: {}", address_.to_string(), trouble.message);
  const Trouble::Kind kind = trouble.kind;
  disconnect(message);
  // Proxies and idle timeouts close healthy connections, so one new attempt comes before any alarm.
  if (was_serving && kind == Trouble::Kind::closed) {
    connect();
  } else {
    open_breaker({.kind = kind, .message = message});
  }
}

void Node::disconnect(std::string_view why) {
  connection_.reset();
  serving_ = false;
  calls_in_flight_ = 0;
  for (const Batch& batch : std::exchange(in_flight_, {})) {
    for_each_call(batch, [&](const CallPtr& call) {
      if (!is_repeatable(*call->operation)) {
        site_.calls.fail(call, why);
      } else {
        call->resent = true;
        returned_.push_back(call);
      }
    });
  }
}

void Node::open_breaker(Trouble trouble) {
  if (!trouble_ ||
      (trouble.kind == Trouble::Kind::misconfigured && trouble_->kind != trouble.kind)) {
    site_.report(trouble, "decisions are degraded");
  }
  const std::string why = trouble.message;
  trouble_ = std::move(trouble);
  tried_ = true;
  const Micros pause = std::min(kLongestBackOff, kFirstBackOff << std::min(failures_++, 10));
  reconnect_.after((pause / 2) + jitter(pause / 2), [this] { connect(); });
  for (auto* calls : {&returned_, &waiting_}) {
    for (const CallPtr& call : std::exchange(*calls, {})) site_.calls.fail(call, why);
  }
  hooks_.on_change();
}

void Node::move_to(Address address) {
  disconnect("the primary changed");
  address_ = std::move(address);
  reconnect_ = Alarm(site_.loop);
  connect();
}

void Node::enqueue(CallPtr call) {
  if (trouble_) {
    site_.calls.fail(call, trouble_->message);
    return;
  }
  while (!waiting_.empty() && waiting_.front()->answered()) waiting_.pop_front();
  waiting_.push_back(std::move(call));
  send_soon();
}

void Node::send_soon() {
  if (std::exchange(send_posted_, true)) return;
  site_.loop.post([weak = std::weak_ptr(self_)] {
    if (const auto self = weak.lock()) (*self)->send_batches();
  });
}

void Node::send_batches() {
  send_posted_ = false;
  // An idle connection sends at once. A busy one waits, unless a full batch is ready.
  const std::size_t ready = returned_.size() + waiting_.size();
  if (!serving_ || (!in_flight_.empty() && ready < Batch::kCapacity)) return;

  // A script may touch only one slot of a cluster. Elsewhere every call has slot 0.
  absl::flat_hash_map<int, Batch> by_slot;
  for (auto* calls : {&returned_, &waiting_}) {
    for (; !calls->empty() && calls_in_flight_ < kMostCallsInFlight; calls->pop_front()) {
      CallPtr& call = calls->front();
      if (call->answered()) continue;
      ++calls_in_flight_;
      call->in_doubt = true;
      const bool alone = call->alone;
      const int slot = alone ? -1 : call->slot;
      Batch& batch = by_slot[slot];
      batch.add(std::move(call));
      if (alone || batch.full()) send(std::move(by_slot.extract(slot).mapped()));
    }
  }
  for (auto& [slot, batch] : by_slot) send(std::move(batch));
}

void Node::send(Batch batch) {
  if (site_.settings.on_batch) site_.settings.on_batch(batch.calls());
  if (std::exchange(batch.entries().front().calls.front()->asking, false)) {
    connection_->send(command({"ASKING"}), [](Reply /*ok*/) {});
  }
  connection_->send(command_for(batch), [this, module = engine_ == Engine::module](Reply reply) {
    on_reply(reply, module);
  });
  in_flight_.push_back(std::move(batch));
}

void Node::on_reply(Reply reply, bool module) {
  const Batch batch = std::move(in_flight_.front());
  in_flight_.pop_front();
  for_each_call(batch, [&](const CallPtr& call) {
    --calls_in_flight_;
    call->in_doubt = call->resent;
  });
  if (const std::optional<Micros> now = time_of(reply)) {
    note_time(*now);
    read_batch_reply(batch, reply, *now, [&](const CallPtr& call, std::optional<Result>&& result) {
      if (result) {
        site_.calls.answer(call, std::move(*result));
      } else {
        returned_.push_back(call);
      }
    });
  } else {
    on_refusal(batch, reply.error().value_or("ERR the reply is not a batch's"), module);
  }
  if (batch.full() && serving_) {
    // Redis can start on the calls that these answers set off while the next reply is being read.
    site_.take_inbox();
    send_batches();
    connection_->flush();
  }
  // Posted after the answers, so that the calls they set off join the next batch.
  send_soon();
}

void Node::on_refusal(const Batch& batch, std::string_view error, bool module) {
  const bool script_lost = module ? lacks_module(error) : error.starts_with("NOSCRIPT");
  if (script_lost) engine_ = Engine::script_to_send;
  const bool needs_cluster = error.starts_with("MOVED") || error.starts_with("CROSSSLOT");
  const std::string why = fmt::format("Redis at {} answered: {}{}", address_.to_string(), error,
                                      needs_cluster ? "; a cluster needs redis+cluster://" : "");
  for_each_call(batch, [&](const CallPtr& call) {
    if (script_lost) {
      returned_.push_back(call);
    } else if (!call->answered() && !(hooks_.on_refusal && hooks_.on_refusal(call, error, *this))) {
      site_.calls.fail(call, why);
    }
  });
  if (means_down(error)) on_trouble({.kind = Trouble::Kind::down, .message = std::string(error)});
}

}  // namespace sluice::detail
