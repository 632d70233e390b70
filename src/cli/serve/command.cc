#include "cli/commands.h"

void cli::AddServe(CLI::App& /*program*/, int& /*exit_status*/) {}
