// Each function adds subcommands to the program. A subcommand's callback does the work and stores
// the exit status.
#pragma once

namespace CLI {  // NOLINT(readability-identifier-naming): the library's name.
class App;
}

namespace cli {

void AddServe(CLI::App& program, int& exit_status);
void AddExplain(CLI::App& program, int& exit_status);
// status, doctor and uninstall.
void AddAdminCommands(CLI::App& program, int& exit_status);

}  // namespace cli
