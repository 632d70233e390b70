#include "api/json.h"

#include <gtest/gtest.h>

namespace api {
namespace {

TEST(Json, MissingAndMistypedValuesReadAsEmpty) {
  const auto document = JsonDocument::Parse(R"({"a":{"n":7,"s":"x","list":[true]}})");
  ASSERT_TRUE(document);
  const Json a = document->Root()["a"];
  EXPECT_EQ(a["n"].Integer(), 7);
  EXPECT_EQ(a["n"].Text(), "");
  EXPECT_EQ(a["s"].Integer(), std::nullopt);
  EXPECT_TRUE(a["list"].At(0).IsTrue());
  EXPECT_FALSE(a["list"].At(1));
  EXPECT_FALSE(a["s"]["deeper"]["still"]);
  EXPECT_EQ(a.Strings(), (StringMap{{"s", "x"}}));
}

TEST(Json, RefusesWhatIsNotSafeToRead) {
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_TRUE(JsonDocument::Parse(nested(JsonDocument::kMaxDepth)));
  EXPECT_FALSE(JsonDocument::Parse(nested(JsonDocument::kMaxDepth + 1)));
  EXPECT_FALSE(JsonDocument::Parse(nested(1'000'000)));
  EXPECT_FALSE(JsonDocument::Parse("\"\xff\""));
  EXPECT_FALSE(JsonDocument::Parse("\"\xe2\x82"));
  EXPECT_FALSE(JsonDocument::Parse(std::string("{}\0{", 4)));
  EXPECT_FALSE(JsonDocument::Parse(""));
}

TEST(Json, FindsABadByteWhereverItStands) {
  for (const char bad : {'\0', '\x80', '\xc3', '\xff'}) {
    for (std::size_t before = 0; before < 20; ++before) {
      const std::string head = "\"é" + std::string(before, 'a');
      const auto parsed = JsonDocument::Parse(head + bad + std::string(20 - before, 'a') + '"');
      ASSERT_FALSE(parsed);
      EXPECT_EQ(parsed.error().offset, head.size());
      EXPECT_EQ(parsed.error().message, "The text is not valid UTF-8.");
    }
  }
}

TEST(Quote, KeepsTextAsText) {
  const std::string text = "a\"b\\c\n\x01/~é";
  const auto document = JsonDocument::Parse(Quote(text));
  ASSERT_TRUE(document);
  EXPECT_EQ(document->Root().Text(), text);
  EXPECT_EQ(Quote("a\xff"), "\"a\uFFFD\"");
}

}  // namespace
}  // namespace api
