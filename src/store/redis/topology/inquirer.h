#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "store/redis/topology/site.h"

namespace sluice::detail {

/// Keeps asking one of several servers where the data is, and moves on when one cannot say.
class Inquirer {
 public:
  struct Question {
    std::string command;
    /// Its address is filled in for each server.
    Connection::Target target;
    /// What the servers are, for messages.
    std::string role;
    Micros interval = 0;
    /// Returns what is wrong with the answer, if anything.
    std::function<std::optional<Trouble>(Reply, const Address& from)> on_answer;
    /// Every server has failed in turn.
    std::function<void(const Trouble&)> on_all_failed;
  };

  Inquirer(const Site& site, std::vector<Address> servers, Question question);

  /// Asks again shortly. With `elsewhere`, asks another server: this one may be cut off from the
  /// news.
  void hurry(bool elsewhere);
  void set_servers(std::vector<Address> servers) { servers_ = std::move(servers); }

 private:
  void ask();
  void ask_after(Micros delay);
  void move_on();
  void on_failure(const Trouble& trouble);

  const Site& site_;
  std::vector<Address> servers_;
  Question question_;
  std::unique_ptr<Connection> connection_;
  Alarm next_;
  Micros next_due_ = 0;
  std::size_t position_ = 0;
  std::size_t failures_ = 0;
  std::optional<Trouble> worst_;
  bool asking_ = false;
  bool wants_another_ = false;
};

}  // namespace sluice::detail
