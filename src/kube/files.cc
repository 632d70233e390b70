#include "kube/files.h"

#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace kube {

std::expected<std::string, std::string> ReadFile(const std::string& path) {
  constexpr std::size_t kLargest = std::size_t{16} << 20U;
  const auto failure = [&](int code) {
    return std::unexpected(
        fmt::format("cannot read {}: {}", path, std::generic_category().message(code)));
  };
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
  if (!file) return failure(errno);
  std::string text;
  std::array<char, 4096> block{};
  while (const std::size_t size = std::fread(block.data(), 1, block.size(), file.get())) {
    text.append(block.data(), size);
    if (text.size() > kLargest) return failure(EFBIG);
  }
  if (std::ferror(file.get()) != 0) return failure(errno);
  return text;
}

}  // namespace kube
