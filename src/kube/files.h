// Reading the small files that hold credentials.
#pragma once

#include <expected>
#include <string>

namespace kube {

// Refuses more than 16 MiB. The error names the file.
std::expected<std::string, std::string> ReadFile(const std::string& path);

}  // namespace kube
