#include "cli/commands.h"

void cli::AddExplain(CLI::App& /*program*/, int& /*exit_status*/) {}
