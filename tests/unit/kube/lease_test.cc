#include "kube/lease.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "api/time.h"
#include "fake_api.h"
#include "kube/encoding.h"
#include "kube/paths.h"

namespace kube {
namespace {

using namespace std::chrono_literals;

TEST(LeaseTimes, AreReadAsKubernetesWritesThem) {
  const api::Time time = std::chrono::sys_days(2026y / 1 / 31) + 9h + 30min + 5s;
  EXPECT_EQ(FormatMicroTime(time + 123456us), "2026-01-31T09:30:05.123456Z");
  EXPECT_EQ(api::ParseTime("2026-01-31T09:30:05Z"), time);
  EXPECT_EQ(api::ParseTime("2026-01-31T09:30:05.123456Z"), time + 123ms);
  EXPECT_EQ(api::ParseTime("2026-01-31T09:30:05.100000001Z"), time + 100ms);
  for (auto part = 0ms; part < 1s; ++part) {
    EXPECT_EQ(api::ParseTime(FormatMicroTime(time + part)), time + part);
  }
  for (const char* far : {"0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"}) {
    EXPECT_EQ(api::ParseTime(far).transform(api::FormatTime), far);
  }
  for (const char* bad :
       {"", "2026-01-31", "2026-02-30T09:30:05Z", "2026-01-31T09:30:05", "2026-01-31T09:30:05Zx",
        "2026-01-31T09:30:05+01:00", "2026-01-31T09:30:Z", "2026-01-31T09:30:61Z",
        "2026-01-31T09:30:-5Z", "2026-01-31T09:30:nanZ", "2026-01-31T09:30:1e1Z",
        "2026-01-31T24:30:05Z"}) {
    EXPECT_EQ(api::ParseTime(bad), std::nullopt) << bad;
  }
}

class LeaseTest : public testing::Test {
 protected:
  Lease Replica(std::string identity, std::string dead_prefix = "") {
    return {api_.client(),
            {.ns = "n",
             .name = "l",
             .identity = std::move(identity),
             .dead_prefix = std::move(dead_prefix),
             .now = [this] { return now_; }}};
  }
  LeaseRecord Record() { return DecodeLease(api_.Read(path_).Root()); }
  static bool Leads(Lease& lease) { return lease.Step(), lease.Held(); }

  const std::string path_ = kLeases.Object("n", "l");
  FakeApi api_;
  Lease::Duration now_ = 1h;
  Lease a_ = Replica("a");
  Lease b_ = Replica("b");
};

TEST_F(LeaseTest, AFrozenLeaderStopsWellBeforeTheStandbyStarts) {
  ASSERT_TRUE(Leads(a_));
  EXPECT_EQ(b_.Step(), 15s);
  now_ += 10s;
  EXPECT_FALSE(a_.Held());
  EXPECT_FALSE(Leads(b_));
  now_ += 5s;
  EXPECT_TRUE(Leads(b_));
  EXPECT_FALSE(Leads(a_));
  EXPECT_EQ(Record().transitions, 1);
}

TEST_F(LeaseTest, TheTermCountsFromBeforeASlowRenewal) {
  api_.BeforeNextWrite([&] { now_ += 10s; });
  EXPECT_FALSE(Leads(a_));
}

TEST_F(LeaseTest, AStandbyWithASilentWatchCannotTakeARenewedLease) {
  ASSERT_TRUE(Leads(a_));
  for (int i = 0; i < 30; ++i, now_ += 2s) EXPECT_TRUE(Leads(a_) && !Leads(b_));
}

TEST_F(LeaseTest, AReleaseHandsOverAtOnce) {
  ASSERT_TRUE(Leads(a_) && !Leads(b_));
  b_.Release();
  EXPECT_EQ(Record().holder, "a");
  a_.Release();
  EXPECT_FALSE(a_.Held());
  EXPECT_TRUE(b_.Observe(Record(), false));
  EXPECT_TRUE(Leads(b_));
}

TEST_F(LeaseTest, AnotherHolderEndsTheTermForAsLongAsItsRecordSays) {
  ASSERT_TRUE(Leads(a_));
  api_.Merge(path_, R"({"spec":{"holderIdentity":"x","leaseDurationSeconds":3600}})");
  EXPECT_TRUE(a_.Observe(Record(), false));
  EXPECT_EQ(a_.Step(), 1h);
  EXPECT_FALSE(a_.Held());
  api_.Remove(path_);
  a_.Observe({}, true);
  EXPECT_EQ(a_.Step(), 15s);
}

TEST_F(LeaseTest, DeletingTheLeaseDoesNotMakeASecondLeader) {
  ASSERT_TRUE(Leads(a_) && !Leads(b_));
  api_.Remove(path_);
  b_.Observe({}, true);
  EXPECT_FALSE(Leads(b_));
  EXPECT_TRUE(Leads(a_));
  EXPECT_EQ(Record().holder, "a");
}

TEST_F(LeaseTest, OnlyTheSuccessorOfADeadHolderResumesEarly) {
  Lease killed = Replica("seat_1", "seat_");
  Lease restarted = Replica("seat_2", "seat_");
  Lease other = Replica("chair_1", "chair_");
  ASSERT_TRUE(Leads(killed) && !Leads(restarted) && !Leads(other));
  now_ += 1s;
  EXPECT_FALSE(Leads(other));
  EXPECT_TRUE(Leads(restarted));
}

TEST_F(LeaseTest, NeverTwoLeadersUnderFailuresAndLaggingWatches) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  const std::array<Lease*, 2> leases{&a_, &b_};
  std::array<int, 2> led{};
  LeaseRecord stale;
  for (int i = 0; i < 3000; ++i) {
    const std::size_t who = random() % 2;
    api_.Fail(random() % 5 == 0 ? 500 : 0);
    now_ += std::chrono::milliseconds(random() % 4000);
    const auto act = random() % 20;
    if (act < 12) leases[who]->Step();
    if (act == 12) leases[who]->Release();
    if (act == 13) stale = Record();
    if (act > 16 && !stale.meta.version.empty()) leases[who]->Observe(stale, false);
    ASSERT_FALSE(a_.Held() && b_.Held()) << "step " << i;
    led[who] += leases[who]->Held() ? 1 : 0;
  }
  EXPECT_GT(std::min(led[0], led[1]), 100);
}

}  // namespace
}  // namespace kube
