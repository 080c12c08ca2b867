#pragma once

#include <CLI/CLI.hpp>

namespace sluice::cli {

// Each command runs when `app` has parsed its arguments.

void add_serve_command(CLI::App& app);
/// With --strict, a warning clears `succeeded`.
void add_validate_command(CLI::App& app, bool& succeeded);
/// Clears `succeeded` if some of the trace could not be read.
void add_replay_command(CLI::App& app, bool& succeeded);
/// Those that talk to a running server.
void add_admin_commands(CLI::App& app);

}  // namespace sluice::cli
