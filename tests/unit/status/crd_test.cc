#include "status/crd.h"

#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "jobs/apache_application/integration.h"
#include "jobs/apache_cluster/integration.h"
#include "world.h"

namespace status_test {
namespace {

std::string Stock() {
  const std::string version = R"("served":true,
      "additionalPrinterColumns":[{"name":"Age","jsonPath":".metadata.creationTimestamp"}],
      "schema":{"openAPIV3Schema":{"properties":{
        "spec":{"properties":{}},"status":{"properties":{"currentState":{}}}}}})";
  return Sorted(R"({"metadata":{"name":"sparkapplications.spark.apache.org","resourceVersion":"1"},
      "spec":{"versions":[{"name":"v1beta1",)" +
                version + R"(},{"name":"v1",)" + version + "}]}}");
}

// The stock CRD with one member of a version's schema added.
std::string Adding(int version, const std::string& path) {
  return ApplyJsonPatch(
      Stock(), R"([{"op":"add","value":{"type":"string"},"path":"/spec/versions/)" +
                   std::to_string(version) + "/schema/openAPIV3Schema/properties/" + path + "\"}]");
}

status::Crd Decode(const std::string& json, const api::JobKind& kind = apache_application::kKind) {
  return status::DecodeCrd(kind, Parse(json).Root());
}

std::string Repaired(const std::string& json) {
  return ApplyJsonPatch(json, Decode(json).repair.value());
}

std::string Restored(const std::string& json) {
  return ApplyJsonPatch(json, status::RestoringPatch(Parse(json).Root()).value());
}

TEST(Crd, OneRepairIsEnough) {
  EXPECT_FALSE(Decode(Stock()).keeps_fields);
  const status::Crd repaired = Decode(Repaired(Stock()));
  EXPECT_TRUE(repaired.keeps_fields);
  EXPECT_EQ(repaired.repair, std::nullopt);
}

TEST(Crd, TheShippedPatchDoesTheSame) {
  std::ostringstream shipped;
  shipped << std::ifstream("manifests/crd-patch.json").rdbuf();
  EXPECT_EQ(ApplyJsonPatch(Stock(), shipped.str()), Repaired(Stock()));
}

TEST(Crd, RestoringUndoesTheRepairAndNothingElse) {
  EXPECT_EQ(status::RestoringPatch(Parse(Stock()).Root()), std::nullopt);
  EXPECT_EQ(Restored(Repaired(Stock())), Stock());
  const std::string with_its_own = Adding(1, "status/properties/activeExecutors");
  EXPECT_EQ(Restored(Repaired(with_its_own)), with_its_own);
}

TEST(Crd, ARepairDoesNotApplyToAChangedObject) {
  const std::string changed = ApplyMergePatch(Stock(), R"({"metadata":{"resourceVersion":"2"}})");
  EXPECT_ANY_THROW(ApplyJsonPatch(changed, Decode(Stock()).repair.value()));
}

TEST(Crd, TheClustersIsLeftAlone) {
  const std::string name = R"({"metadata":{"name":"sparkclusters.spark.apache.org"}})";
  EXPECT_EQ(Decode(ApplyMergePatch(Stock(), name), apache_cluster::kKind).repair, std::nullopt);
}

TEST(Crd, SuspendCountsOnlyInV1) {
  EXPECT_FALSE(Decode(Adding(0, "spec/properties/suspend")).has_suspend);
  EXPECT_TRUE(Decode(Adding(1, "spec/properties/suspend")).has_suspend);
}

}  // namespace
}  // namespace status_test
