#include "telemetry/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <memory>
#include <string>

#include "api/json_writer.h"

namespace telemetry {
namespace {

constexpr std::size_t kLongestValue = 2048;

spdlog::logger& Logger() {
  // Never destroyed: threads may log while the process exits.
  static auto* const logger = [] {
    auto* made = new spdlog::logger("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v)",
                      spdlog::pattern_time_type::utc);
    return made;
  }();
  return *logger;
}

void Log(spdlog::level::level_enum level, std::string_view message, Fields fields) {
  if (!Logger().should_log(level)) return;
  nlohmann::ordered_json line = {{"message", message}};
  for (const auto& [key, value] : fields) line[key] = value.substr(0, kLongestValue);
  // The logger's pattern has opened the object.
  Logger().log(level, spdlog::string_view_t(api::Dump(line).substr(1)));
}

}  // namespace

void Debug(std::string_view message, Fields fields) { Log(spdlog::level::debug, message, fields); }
void Info(std::string_view message, Fields fields) { Log(spdlog::level::info, message, fields); }
void Warn(std::string_view message, Fields fields) { Log(spdlog::level::warn, message, fields); }
void Error(std::string_view message, Fields fields) { Log(spdlog::level::err, message, fields); }

void SetLogLevel(std::string_view level) {
  Logger().set_level(spdlog::level::from_str(std::string(level)));
}

}  // namespace telemetry
