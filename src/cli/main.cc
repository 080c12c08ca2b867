#include <iostream>

#include "cli/commands.h"

namespace sluice::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

int run(int argc, char** argv) {
  CLI::App app("Sluice: rate limits that many processes share through Redis.", "sluice");
  app.set_version_flag("--version", "sluice " SLUICE_VERSION);
  app.get_formatter()->column_width(34);
  add_serve_command(app);

  bool succeeded = true;
  add_validate_command(app, succeeded);
  add_replay_command(app, succeeded);
  add_admin_commands(app);

  try {
    app.require_subcommand(0, 1)->parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kBadUsage;
  }
  if (!std::cout.flush()) throw std::runtime_error("the output could not be written");
  return succeeded ? 0 : kFailure;
}

}  // namespace
}  // namespace sluice::cli

int main(int argc, char** argv) {
  try {
    return sluice::cli::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "sluice: " << error.what() << '\n';
    return sluice::cli::kFailure;
  }
}
