#include "jobs/apache/crd_schema.h"

#include <utility>

namespace apache {
namespace {

using spark::Schema;
using namespace spark::schema;

Schema WithSpec(std::vector<Schema> spec) {
  spec.insert(spec.end(),
              {Strings("sparkConf"),
               {"suspend", Schema::Type::kBoolean},  // From operator 1.1.
               Required(Struct("runtimeVersions",
                               {Required({"sparkVersion"}), {"scalaVersion"}, {"jdkVersion"}}))});
  return Object(Required(Struct("spec", std::move(spec))));
}

Schema ApplicationTolerations() {
  return Struct(
      "applicationTolerations",
      {Struct("instanceConfig",
              {Integer("initExecutors"), Integer("minExecutors"), Integer("maxExecutors")}),
       Struct("restartConfig",
              {Enum("restartPolicy", {"Never", "Always", "OnFailure", "OnInfrastructureFailure"}),
               Integer("maxRestartAttempts"), Integer("maxRestartOnFailure"),
               Integer("maxRestartOnSchedulingFailure"), Integer("restartBackoffMillis"),
               Integer("restartBackoffMillisForFailure"),
               Integer("restartBackoffMillisForSchedulingFailure"),
               Integer("restartCounterResetMillis")}),
       Struct("applicationTimeoutConfig",
              {Integer("driverStartTimeoutMillis"), Integer("driverReadyTimeoutMillis"),
               Integer("executorStartTimeoutMillis"), Integer("forceTerminationGracePeriodMillis"),
               Integer("terminationRequeuePeriodMillis")}),
       Enum("resourceRetainPolicy", {"Never", "Always", "OnFailure"}),
       Integer("resourceRetainDurationMillis"), Integer("ttlAfterStopMillis")});
}

Schema Application() {
  return WithSpec({{"mainClass"},
                   {"jars"},
                   {"pyFiles"},
                   {"sparkRFiles"},
                   {"files"},
                   {"proxyUser"},
                   Enum("deploymentMode", {"ClusterMode", "ClientMode"}),
                   List("driverArgs", {{"*"}}),
                   List("configMapSpecs"),
                   List("driverServiceIngressList"),
                   List("driverHttpRouteList"),
                   List("driverGrpcRouteList"),
                   Struct("driverSpec", {PodTemplateSpec("podTemplateSpec")}),
                   Struct("executorSpec", {PodTemplateSpec("podTemplateSpec")}),
                   ApplicationTolerations()});
}

Schema Cluster() {
  const Schema set = Map("statefulSetSpec", {PodTemplateSpec("template")});
  std::vector<Schema> master = {set, Map("statefulSetMetadata"), Map("serviceSpec"),
                                Map("serviceMetadata")};
  std::vector<Schema> worker = master;
  worker.push_back(Map("horizontalPodAutoscalerSpec"));
  return WithSpec({Struct("masterSpec", master), Struct("workerSpec", worker),
                   Struct("clusterTolerations",
                          {Struct("instanceConfig", {Integer("initWorkers"), Integer("minWorkers"),
                                                     Integer("maxWorkers")})})});
}

}  // namespace

const Schema& ApplicationSchema() {
  static const Schema kSchema = Application();
  return kSchema;
}

const Schema& ClusterSchema() {
  static const Schema kSchema = Cluster();
  return kSchema;
}

}  // namespace apache
