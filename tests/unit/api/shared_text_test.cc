#include "api/shared_text.h"

#include <gtest/gtest.h>

#include "api/intern_table.h"

namespace api {
namespace {

TEST(SharedText, EqualTextsAreStoredOnce) {
  const SharedText first = "etl";
  const SharedText second = std::string("etl");
  EXPECT_EQ(&first.str(), &second.str());
  EXPECT_EQ(first, second);
  EXPECT_NE(first, SharedText("etl-2"));
  EXPECT_EQ(SharedText(""), SharedText());
  EXPECT_EQ(SharedText().str(), "");
}

TEST(InternTable, TellsApartValuesOfOneHashAndKeepsNoneAlive) {
  InternTable<int> table;
  const auto share = [&table](int value) {
    return table.Share(0, [value](int known) { return known == value; }, [value] { return value; });
  };
  auto one = share(1);
  const auto two = share(2);
  EXPECT_EQ(share(1), one);
  EXPECT_EQ(*two, 2);

  const std::weak_ptr<const int> watcher = one;
  one.reset();
  EXPECT_TRUE(watcher.expired());
  EXPECT_EQ(*share(1), 1);
  EXPECT_EQ(share(2), two);
}

}  // namespace
}  // namespace api
