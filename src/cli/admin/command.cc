#include "cli/commands.h"

void cli::AddAdminCommands(CLI::App& /*program*/, int& /*exit_status*/) {}
