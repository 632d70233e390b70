// simulate [HISTORIES [FIRST_SEED]]: runs seeded histories, and prints the first that breaks a
// promise.
#include <fmt/format.h>

#include <span>

#include "api/strings.h"
#include "tests/simulation/history.h"

int main(int argc, char** argv) try {
  const std::span arguments(argv, static_cast<std::size_t>(argc));
  const auto count = api::ParseCount<std::int64_t>(argc > 1 ? arguments[1] : "3000");
  const auto first = api::ParseCount<std::int64_t>(argc > 2 ? arguments[2] : "0");
  if (!count || !first || argc > 3) {
    fmt::println(stderr, "usage: simulate [HISTORIES [FIRST_SEED]]");
    return 2;
  }
  for (std::int64_t seed = *first; seed < *first + *count; ++seed) {
    if (const auto failure = sim::RunHistory(static_cast<std::uint64_t>(seed))) {
      fmt::println("{}", *failure);
      return 1;
    }
  }
  fmt::println("{} histories kept every promise", *count);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
