// Runs a fuzz target on its committed inputs, without libFuzzer.
#include <gtest/gtest.h>

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace {

TEST(Corpus, BreaksNoInvariant) {
  // The program's name picks the folder, so that this file is compiled once for all targets.
  std::string_view target = program_invocation_short_name;
  target.remove_prefix(std::string_view("unit-fuzz-").size());
  const auto folder = std::filesystem::path("tests/fuzz/corpus") / target;
  ASSERT_FALSE(std::filesystem::is_empty(folder));
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    std::ifstream file(entry.path(), std::ios::binary);
    const std::vector<std::uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
    // A broken invariant aborts, so the name goes out first.
    std::cerr << entry.path().string() << '\n';
    EXPECT_EQ(LLVMFuzzerTestOneInput(bytes.data(), bytes.size()), 0);
  }
}

}  // namespace
