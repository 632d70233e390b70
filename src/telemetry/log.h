// Structured logs: one JSON object a line, on standard error.
#pragma once

#include <initializer_list>
#include <string_view>
#include <utility>

namespace telemetry {

// Outside text belongs in fields, never in the message.
using Fields = std::initializer_list<std::pair<std::string_view, std::string_view>>;

void Debug(std::string_view message, Fields fields = {});
void Info(std::string_view message, Fields fields = {});
void Warn(std::string_view message, Fields fields = {});
void Error(std::string_view message, Fields fields = {});

// One of debug, info (the default), warn and error.
void SetLogLevel(std::string_view level);

}  // namespace telemetry
