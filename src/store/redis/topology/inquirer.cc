#include "store/redis/topology/inquirer.h"

#include <fmt/format.h>

#include "support/thread.h"

namespace sluice::detail {
namespace {

Micros shortly() { return (50 * kMillisecond) + jitter(50 * kMillisecond); }

}  // namespace

Inquirer::Inquirer(const Site& site, std::vector<Address> servers, Question question)
    : site_(site), servers_(std::move(servers)), question_(std::move(question)), next_(site.loop) {
  ask();
}

void Inquirer::hurry(bool elsewhere) {
  wants_another_ = wants_another_ || elsewhere;
  ask_after(shortly());
}

void Inquirer::ask_after(Micros delay) {
  const Micros due = steady_micros() + delay;
  if (next_.is_set() && next_due_ <= due) return;
  next_due_ = due;
  next_.after(delay, [this] { ask(); });
}

void Inquirer::move_on() {
  connection_.reset();
  ++position_;
}

void Inquirer::ask() {
  if (std::exchange(asking_, true)) {
    ask_after(shortly());
    return;
  }
  if (std::exchange(wants_another_, false) && connection_) move_on();
  if (!connection_) {
    question_.target.address = servers_[position_ % servers_.size()];
    connection_ = std::make_unique<Connection>(
        site_.loop, question_.target, [this](const Trouble& trouble) { on_failure(trouble); });
  }
  connection_->send(question_.command, [this](Reply reply) {
    const std::optional<std::string_view> error = reply.error();
    const std::optional<Trouble> trouble =
        error ? setup_trouble(*error) : question_.on_answer(reply, question_.target.address);
    if (trouble) {
      on_failure(*trouble);
      return;
    }
    asking_ = false;
    failures_ = 0;
    worst_.reset();
    ask_after(question_.interval);
  });
}

void Inquirer::on_failure(const Trouble& trouble) {
  if (!worst_ || trouble.kind >= worst_->kind) {
    worst_ = {.kind = trouble.kind,
              .message = fmt::format("{} at {} is unavailable: {}", question_.role,
                                     question_.target.address.to_string(), trouble.message)};
  }
  const Trouble worst = *worst_;
  asking_ = false;
  move_on();
  if (++failures_ < servers_.size()) {
    ask_after(0);
    return;
  }
  failures_ = 0;
  worst_.reset();
  ask_after(2 * shortly());
  question_.on_all_failed(worst);
}

}  // namespace sluice::detail
