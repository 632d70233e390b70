// The plan of a spark-submit command line, for `explain`.
#pragma once

#include <expected>
#include <functional>
#include <string>
#include <vector>

#include "quota/plan/explained.h"

namespace spark_submit {

using ReadFile = std::function<std::expected<std::string, std::string>(const std::string& path)>;

struct CommandLine {
  std::vector<std::string> arguments;
  std::string defaults_file;  // spark-defaults.conf; empty if there is none.
  std::string spark_version;
};

struct Explained {
  std::string object;  // As JSON: the metadata that names its queue and mode.
  quota::ExplainedPlan explained;
  bool client_mode = false;
  std::vector<std::string> notes;
};

// Fails for what spark-submit could not read either.
std::expected<Explained, std::string> Explain(const CommandLine& command, const ReadFile& read,
                                              const quota::PlanOptions& options);

}  // namespace spark_submit
