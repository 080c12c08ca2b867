#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include <CLI/CLI.hpp>
#include <chrono>
#include <cmath>
#include <functional>
#include <optional>
#include <string>

#include "rules/network.h"
#include "rules/scalars.h"
#include "rules/yaml_file.h"
#include "support/text.h"

namespace sluice::cli {

/// "80%" or "0.8", as 0.8.
inline std::optional<double> read_share(const std::string& text) {
  double number = -1;
  if (!absl::SimpleAtod(absl::StripSuffix(text, "%"), &number) || !std::isfinite(number) ||
      number < 0)
    return std::nullopt;
  return text.ends_with('%') ? number / 100 : number;
}

inline std::vector<detail::Network> parse_trusted_proxies(const std::vector<std::string>& texts) {
  std::vector<detail::Network> networks;
  for (const std::string& text : texts) {
    const auto network = detail::Network::parse(std::string(absl::StripAsciiWhitespace(text)));
    if (!network) {
      throw CLI::ValidationError("--trusted-proxy",
                                 detail::in_quotes(text) + " is not a network like 10.0.0.0/8");
    }
    networks.push_back(*network);
  }
  return networks;
}

/// Declares an option whose reader may throw std::invalid_argument.
inline CLI::Option* add_parsed(CLI::App& command, const std::string& name, const std::string& type,
                               const std::string& help,
                               const std::function<void(const std::string&)>& set) {
  const auto checked = [name, set](const std::string& value) {
    try {
      set(value);
    } catch (const std::invalid_argument& error) {
      throw CLI::ValidationError(name, error.what());
    }
  };
  return command.add_option_function<std::string>(name, checked, help)->type_name(type);
}

/// Declares one group of a command's flags, each with its SLUICE_ variable.
class Flags {
 public:
  Flags(CLI::App& command, std::string group) : command_(command), group_(std::move(group)) {}

  template <typename Value>
  CLI::Option* option(const std::string& name, Value& value, const std::string& type,
                      const std::string& help) {
    return named(command_.add_option(name, value, help))->type_name(type);
  }

  CLI::Option* flag(const std::string& name, bool& value, const std::string& help) {
    return named(command_.add_flag(name, value, help));
  }

  void text(const std::string& name, const std::string& type, const std::string& help,
            const std::function<void(const std::string&)>& set) {
    named(add_parsed(command_, name, type, help, set));
  }

  void duration(const std::string& name, const std::string& help,
                const std::function<void(std::chrono::milliseconds)>& set) {
    text(name, "DURATION", help, [set](const std::string& value) {
      const std::chrono::milliseconds span = detail::parse_duration(value);
      if (span > std::chrono::days(366)) throw std::invalid_argument("must be at most 366d");
      set(span);
    });
  }

  void timeout(const std::string& name, std::chrono::milliseconds& value, const std::string& help) {
    duration(name, help, [&value](std::chrono::milliseconds span) {
      if (span.count() == 0) throw std::invalid_argument("must be above 0");
      value = span;
    });
  }

  void count(const std::string& name, const std::string& help,
             const std::function<void(std::size_t)>& set) {
    text(name, "N", help, [set](const std::string& value) {
      set(static_cast<std::size_t>(detail::parse_amount(value)));
    });
  }

  void secret(const std::string& name, std::string& value, const std::string& help) {
    secret(name, value, help, "The same, from a file",
           [&value](const std::string& path) { value = detail::read_secret_file(path); });
  }

  /// Hands the file's path to `set_file`, and does not read it.
  void secret(const std::string& name, std::string& value, const std::string& help,
              const std::string& file_help,
              const std::function<void(const std::string&)>& set_file) {
    CLI::Option* direct = option(name, value, "SECRET", help + "; others can see a flag's value");
    text(name + "-file", "FILE", file_help, [set_file](const std::string& path) {
      if (path.empty()) throw std::invalid_argument("needs a file");
      set_file(path);
    });
    direct->excludes(name + "-file");
  }

 private:
  CLI::Option* named(CLI::Option* option) {
    const std::string name = absl::StrReplaceAll(option->get_lnames().front(), {{"-", "_"}});
    return option->envname("SLUICE_" + absl::AsciiStrToUpper(name))->group(group_);
  }

  CLI::App& command_;
  std::string group_;
};

}  // namespace sluice::cli
