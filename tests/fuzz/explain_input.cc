// The input of `explain`: a document's JSON reads back as itself, both forms of output give one
// verdict, and the verdict matches what was printed.
#include <sstream>

#include "cli/explain/explain.h"
#include "require.h"
#include "yaml/documents.h"

namespace {

using fuzz::Require;

void RequireRoundTrip(const yaml::Tree& tree) {
  if (tree.type(tree.root()) != yaml::Type::kMap || tree.Bytes(tree.root()) > 100'000) return;
  const std::string json = tree.ToJson(tree.root());
  // RapidJSON refuses a number near the largest double, which YAML takes.
  if (const auto parsed = api::JsonDocument::Parse(json); !parsed) {
    Require(parsed.error().message.contains("Number too big"));
    return;
  }
  // YAML takes no key longer than this.
  if (json.size() > 1024) return;
  int documents = 0;
  Require(!yaml::ReadDocuments(json, [&](const yaml::Tree& again) {
    ++documents;
    Require(again.ToJson(again.root()) == json);
  }));
  Require(documents == 1);
}

struct Outcome {
  int status = 0;
  std::string out;
  std::string notes;
};

Outcome Explain(std::string_view bytes, bool json) {
  std::ostringstream out;
  std::ostringstream notes;
  explain::Inventory inventory;
  explain::AddFile("input", bytes, inventory, notes);
  const int status = explain::Explain(std::move(inventory), {.json = json}, out, notes);
  return {status, out.str(), notes.str()};
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes = fuzz::AsText(data, size);
  const auto error = yaml::ReadDocuments(bytes, RequireRoundTrip);
  const Outcome outcome = Explain(bytes, /*json=*/true);
  const Outcome text = Explain(bytes, /*json=*/false);
  Require(text.status == outcome.status && !text.out.contains('\x1b'));

  bool refused = false;
  std::istringstream lines(outcome.out);
  for (std::string line; std::getline(lines, line);) {
    const auto result = api::JsonDocument::Parse(line);
    Require(result.has_value());
    refused = refused || result->Root()["errors"].Size() > 0;
    Require(result->Root()["errors"].Size() > 0 || result->Root()["podSets"].Size() > 0);
  }
  if (outcome.status == explain::kUnreadable) {
    Require(outcome.notes.contains(": error: ") || outcome.notes.contains("error: the input "));
  } else {
    Require(!error && refused == (outcome.status == explain::kRefused));
  }
  return 0;
}
