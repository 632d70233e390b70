#include "api/shared_map.h"

#include <gtest/gtest.h>

namespace api {
namespace {

TEST(SharedMap, EqualMapsAreStoredOnceAndAnEditChangesOnlyItsOwn) {
  const StringMap original{{"cpu", "a"}};
  const SharedMap one = original;
  SharedMap other = original;
  EXPECT_EQ(&one.map(), &other.map());
  other.Edit()["cpu"] = "b";
  EXPECT_EQ(one.map(), original);
  EXPECT_EQ(other.map(), (StringMap{{"cpu", "b"}}));
}

}  // namespace
}  // namespace api
