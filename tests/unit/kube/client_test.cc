#include <gmock/gmock.h>

#include <vector>

#include "kube/encoding.h"
#include "kube/paths.h"
#include "kube/rest_client.h"
#include "kube/watch_line.h"

namespace kube {
namespace {

using namespace std::chrono_literals;
using Result = std::expected<HttpResult, Error>;

// Fails once in the given way, then succeeds.
struct Server {
  explicit Server(Result failure)
      : client(MakeClient([this, failure = std::move(failure)](const HttpCall& call) -> Result {
          last = call;
          body = call.body;
          return ++calls == 1 ? failure : HttpResult{.status = 200, .body = "{}"};
        })) {}

  int calls = 0;
  HttpCall last;
  std::string body;
  std::unique_ptr<Client> client;
};

const HttpResult kBusy{.status = 429, .retry_after = 0s};

TEST(Client, TriesAgainOnlyWhereThatIsSafe) {
  const struct {
    std::string_view name;
    Result failure;
    bool read_again;
    bool written_again;
  } cases[] = {
      {"429 came before any work", kBusy, true, true},
      {"a write may have landed before a 503", HttpResult{.status = 503, .retry_after = 0s}, true,
       false},
      {"or before the connection broke", std::unexpected(Error{.reason = std::string(kBroken)}),
       true, false},
      {"a plain 500 is the caller's to handle", HttpResult{.status = 500}, false, false},
      {"so is a conflict", HttpResult{.status = 409}, false, false},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.name);
    EXPECT_EQ(Server(c.failure).client->Get("/x").has_value(), c.read_again);
    EXPECT_EQ(Server(c.failure).client->Create("/x", "{}").has_value(), c.written_again);
    EXPECT_EQ(Server(c.failure).client->Delete("/x", "u", "").has_value(), c.written_again);
    EXPECT_FALSE(Server(c.failure).client->Impatient(1s)->Get("/x"));
  }
}

TEST(Client, GivesUpOnAServerThatStaysBusy) {
  int calls = 0;
  const auto client = MakeClient([&](const HttpCall&) { return ++calls, kBusy; });
  EXPECT_EQ(client->Get("/x").error().status, 429);
  EXPECT_EQ(calls, 11);
}

TEST(Client, AGuardIsAskedBeforeEveryTryOfAWrite) {
  Server server(kBusy);
  const auto guarded = server.client->Guarded([&] { return server.calls == 0; });
  EXPECT_FALSE(guarded->Patch("/x", PatchType::kMerge, "{}"));
  EXPECT_EQ(guarded->Impatient(1s)->Delete("/x", "u", "").error().reason, kNotAllowed);
  EXPECT_EQ(server.calls, 1);
  EXPECT_TRUE(guarded->Get("/x"));
}

TEST(Client, WritesCarryTheFieldManagerAndDeletesTheirPreconditions) {
  Server server(kBusy);
  ASSERT_TRUE(server.client->Create("/x?dryRun=All", "{}"));
  EXPECT_EQ(server.last.path, "/x?dryRun=All&fieldManager=spark-kueue");
  ASSERT_TRUE(server.client->Delete("/x", "u", "7"));
  EXPECT_THAT(server.body,
              testing::HasSubstr(R"("preconditions":{"uid":"u","resourceVersion":"7"})"));
}

TEST(Client, AWatchMayBeSilentOnlyALittlePastItsTimeout) {
  Server server(HttpResult{.status = 200});
  ASSERT_TRUE(server.client->Stream("/x?timeoutSeconds=20&a=b", nullptr, {}));
  EXPECT_EQ(server.last.limit, 25s);
}

TEST(Client, AnErrorDropsTheObjectThatTheServerQuotes) {
  Server server(HttpResult{
      .status = 422,
      .body =
          R"({"message":" \"\" is invalid: patch: Invalid value: \"map[password:hunter2]\": bad"})"});
  EXPECT_EQ(server.client->Patch("/x", PatchType::kMerge, "{}").error().message,
            R"( "" is invalid: patch: Invalid value: "...": bad)");
}

TEST(Paths, NamesStayText) {
  EXPECT_EQ(kPods.Object("a/b", "c?d=e\n~"), "/api/v1/namespaces/a%2Fb/pods/c%3Fd%3De%0A%7E");
  EXPECT_EQ(kPods.Object("..", "a.b"), "/api/v1/namespaces/%2E%2E/pods/a.b");
  EXPECT_NE(kPods.Object("a", ""), kPods.Collection("a") + '/');
}

TEST(LineSplitter, ChunksMaySplitAnywhere) {
  const std::string_view text = "one\n\ntwo\n";
  for (std::size_t cut = 0; cut <= text.size(); ++cut) {
    std::vector<std::string> lines;
    const auto take = [&](std::string line) { return lines.push_back(std::move(line)), true; };
    LineSplitter splitter;
    EXPECT_TRUE(splitter.Feed(text.substr(0, cut), take) && splitter.Feed(text.substr(cut), take));
    EXPECT_THAT(lines, testing::ElementsAre("one", "two"));
  }
  EXPECT_FALSE(LineSplitter().Feed(std::string(LineSplitter::kLongestLine + 1, 'x'), nullptr));
}

TEST(Encoding, Base64AndMicroTime) {
  for (const std::string text : {"", "a", "ab", "abc", "\xff\xfe"}) {
    EXPECT_EQ(DecodeBase64(EncodeBase64(text) + '\n'), text);
  }
  for (const char* bad : {"a", "====", "a===", "=abc", "ab!d"}) EXPECT_FALSE(DecodeBase64(bad));
  EXPECT_EQ(FormatMicroTime(std::chrono::system_clock::time_point(1s + 20us)),
            "1970-01-01T00:00:01.000020Z");
}

}  // namespace
}  // namespace kube
