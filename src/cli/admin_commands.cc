#include "admin/cells.h"
#include "admin/console.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "replay/lines.h"
#include "sluice/error.h"
#include "support/text.h"

namespace sluice::cli {
namespace {

/// What the commands that talk to a running server have in common.
class AdminCommand {
 public:
  explicit AdminCommand(CLI::App& app) : command(app) {
    command.add_option("--format", format_, "Default: table")
        ->check(CLI::IsMember({"table", "json", "csv"}));
    Flags flags(command, "Server");
    flags.option("--url", server_.url, "URL", "Default: " + server_.url);
    flags.secret("--admin-token", server_.token, "The same as the server has");
    flags.timeout("--timeout", server_.timeout, "The longest silence. Default: 1m");
    flags.option("--ca", server_.tls.ca, "FILE",
                 "Trusts this PEM file instead of the system's authorities");
    CLI::Option* certificate = flags.option("--client-cert", server_.tls.certificate, "FILE",
                                            "For a server with --tls-client-ca");
    certificate->needs(flags.option("--client-key", server_.tls.key, "FILE", "Its private key")
                           ->needs(certificate));
  }

  [[nodiscard]] admin::Console console() const {
    using enum admin::Format;
    const std::map<std::string, admin::Format> formats = {
        {"table", table}, {"json", json}, {"csv", csv}};
    try {
      return {server_, formats.at(format_)};
    } catch (const ConfigError& error) {
      throw CLI::ValidationError(error.what());
    }
  }

  CLI::Option* add_attributes(admin::AttributeMap& attributes, const std::string& help) {
    const auto read = [&attributes](const std::vector<std::string>& words) {
      for (const std::string& word : words) {
        const std::size_t sign = word.find('=');
        if (sign == 0 || sign == std::string::npos)
          throw CLI::ValidationError(detail::in_quotes(word) + " is not like NAME=VALUE");
        const std::string name = word.substr(0, sign);
        if (!attributes.emplace(name, word.substr(sign + 1)).second)
          throw CLI::ValidationError(detail::in_quotes(name) + " is given twice");
      }
    };
    return command.add_option_function<std::vector<std::string>>("ATTRIBUTES", read, help)
        ->type_name("NAME=VALUE");
  }

  template <typename Amount>
  CLI::Option* add_amount(const std::string& name, Amount& amount, const std::string& help) {
    return add_parsed(command, name, "N", help, [this, &amount](const std::string& text) {
      in_money_ = in_money_ || detail::has_currency_sign(text);
      amount = detail::parse_amount_of(detail::kMoney, text);
    });
  }

  /// For a change to this rule's amounts.
  [[nodiscard]] admin::Console console_for(const std::string& rule) const {
    admin::Console made = console();
    if (in_money_) made.check_counts_money(rule);
    return made;
  }

  CLI::Option* add_lifetime(std::optional<std::chrono::milliseconds>& lifetime) {
    return add_parsed(command, "--for", "DURATION", "Like 30m or 7d. Default: no end",
                      [&lifetime](const std::string& text) {
                        lifetime = detail::parse_duration(text);
                        if (lifetime->count() == 0) throw std::invalid_argument("must be above 0");
                      });
  }

  CLI::Option* add_import(std::string& file) {
    return command
        .add_option("--import", file, "Sets all that a JSON or CSV list has; - for standard input")
        ->type_name("FILE");
  }

  CLI::App& command;

 private:
  admin::ServerSettings server_;
  std::string format_ = "table";
  bool in_money_ = false;
};

struct UsageCommand : AdminCommand {
  explicit UsageCommand(CLI::App& app) : AdminCommand(app) {
    command.add_option("RULE", rule, "The rule's name")->required();
    add_parsed(command, "--above", "SHARE",
               "Only keys at or above this share of their limit, like 80%",
               [this](const std::string& text) {
                 const std::optional<double> share = read_share(text);
                 // A bare 80 most likely means 80%, and would list nobody.
                 if (!share || (*share > 1 && !text.ends_with('%')))
                   throw std::invalid_argument("must be a share, like 80% or 0.8");
                 above = *share;
               });
  }

  void run() const { console().list_usage(rule, above); }

  std::string rule;
  double above = 0;
};

struct OverrideCommand : AdminCommand {
  explicit OverrideCommand(CLI::App& app) : AdminCommand(app) {
    CLI::Option* rule = command.add_option("RULE", change.rule, "Without one, lists the overrides");
    add_attributes(change.attributes, "The rule's key attributes");
    CLI::Option* limit = add_amount("--limit", change.limit, "The key's own limit")->needs(rule);
    add_amount("--burst", change.burst, "For a token bucket")->needs(limit);
    add_lifetime(change.lifetime)->needs(limit);
    command.add_flag("--remove", remove, "Removes the key's override")
        ->needs(rule)
        ->excludes(limit);
    add_import(file)->excludes(rule);
  }

  void run() const {
    if (command.count("--import") > 0) {
      console().import_overrides(file);
    } else if (command.count("RULE") == 0) {
      console().list_overrides();
    } else if (change.limit || remove) {
      console_for(change.rule).change(change);
    } else {
      throw CLI::RequiredError("With a rule, --limit or --remove");
    }
  }

  admin::OverrideChange change;
  bool remove = false;
  std::string file;
};

struct CreditCommand : AdminCommand {
  explicit CreditCommand(CLI::App& app) : AdminCommand(app) {
    command.add_option("RULE", change.rule, "A fixed window")->required();
    add_attributes(change.attributes, "As the key's requests have them");
    add_amount("--amount", change.amount, "What to add to the limit")->required();
    command.add_option("--id", change.id, "A key gets the credit with each id once")->required();
  }

  void run() const { console_for(change.rule).change(change); }

  admin::CreditChange change;
};

struct BlockCommand : AdminCommand {
  explicit BlockCommand(CLI::App& app) : AdminCommand(app) {
    CLI::Option* attributes = add_attributes(
        change.attributes, "Bans requests that have them all. Without any, lists the bans");
    CLI::Option* lifetime = add_lifetime(change.lifetime)->needs(attributes);
    CLI::Option* note =
        command.add_option("--note", change.note, "For operators only")->needs(attributes);
    command.add_flag("--lift", change.lift, "Lifts the ban with exactly these attributes")
        ->needs(attributes)
        ->excludes(lifetime, note);
    add_import(file)->excludes(attributes);
  }

  void run() const {
    if (command.count("--import") > 0) {
      console().import_bans(file);
    } else if (change.attributes.empty()) {
      console().list_bans();
    } else {
      console().change(change);
    }
  }

  admin::BanChange change;
  std::string file;
};

struct ResetCommand : AdminCommand {
  explicit ResetCommand(CLI::App& app) : AdminCommand(app) {
    add_attributes(change.attributes, "As the key's requests have them");
    command.add_option("--rule", change.rules, "Only this rule; may be repeated")
        ->type_name("NAME")
        ->allow_extra_args(false);
    command.add_flag("--shared", change.shared, "Also clears counters that everyone shares");
  }

  void run() const {
    if (change.attributes.empty() && change.rules.empty() && !change.shared)
      throw CLI::RequiredError("NAME=VALUE or --shared");
    console().change(change);
  }

  admin::ResetChange change;
};

struct ExplainCommand : AdminCommand {
  explicit ExplainCommand(CLI::App& app) : AdminCommand(app) {
    command.get_option("--format")->check(CLI::IsMember({"table", "json"}).description(""));
    add_attributes(attributes,
                   "The request's attributes; add via=auth for one at the gateway hook");
    command.add_option("--request", request_file, "A raw HTTP request; - for standard input")
        ->type_name("FILE");
    command.add_option("--rules", rules_file, "Uses this file instead of a running server")
        ->type_name("FILE");
  }

  void run() const {
    constexpr std::size_t kLongestRequest = std::size_t{1} << 20;
    std::optional<std::string> request;
    if (request_file) request = replay::Lines(*request_file).rest(kLongestRequest);
    console().explain(attributes, request, rules_file);
  }

  admin::AttributeMap attributes;
  std::optional<std::string> request_file;
  std::optional<std::string> rules_file;
};

template <typename Command>
void add_admin_command(CLI::App& app, const std::string& name, const std::string& help) {
  CLI::App* const command = app.add_subcommand(name, help);
  command->callback([declared = std::make_shared<Command>(*command)] {
    try {
      declared->run();
    } catch (const CLI::Error&) {
      throw;
    } catch (const std::runtime_error& error) {
      // It may quote a file or the server.
      throw std::runtime_error(admin::printable(error.what()));
    }
  });
}

}  // namespace

void add_admin_commands(CLI::App& app) {
  add_admin_command<ExplainCommand>(app, "explain", "Say which rules apply to a request, and why");
  add_admin_command<UsageCommand>(app, "usage", "List what a rule's keys have used, fullest first");
  add_admin_command<OverrideCommand>(app, "override", "List, set or remove limits for single keys");
  add_admin_command<CreditCommand>(app, "credit", "Raise a key's limit for its current period");
  add_admin_command<BlockCommand>(app, "block", "List, set or lift bans");
  add_admin_command<ResetCommand>(app, "reset", "Clear a key's counters, and unlock it");
}

}  // namespace sluice::cli
