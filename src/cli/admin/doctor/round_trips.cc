// A dry run through each webhook. One that fails open fails silently, so each trip looks for the
// hook's effect.
#include <fmt/format.h>

#include <algorithm>

#include "api/job.h"
#include "api/names.h"
#include "cli/admin/doctor/checks.h"
#include "cli/admin/reading.h"
#include "status/application.h"

namespace admin::doctor {
namespace {

constexpr std::string_view kOwner = R"([{"apiVersion":"spark.apache.org/v1","kind":"SparkCluster",
    "name":"spark-kueue-doctor","uid":"00000000-0000-0000-0000-000000000000"}])";

// Passes the restricted Pod Security level and a ResourceQuota's demand for sizes.
constexpr std::string_view kPodSpec = R"({"securityContext":{"runAsNonRoot":true,
    "seccompProfile":{"type":"RuntimeDefault"}},"containers":[{"name":"spark","image":"spark",
    "resources":{"limits":{"cpu":"1","memory":"1Gi"}},
    "securityContext":{"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]}}}]})";

constexpr std::string_view kPodLabels = R"({"spark-kueue/queued":"true","spark-role":"master",
    "spark.operator/spark-cluster-name":"spark-kueue-doctor"})";

constexpr std::string_view kQueueLabels = R"({"kueue.x-k8s.io/queue-name":"doctor"})";

std::string Application(std::string_view labels, std::string_view cores = "1") {
  return fmt::format(R"({{"apiVersion":"spark.apache.org/v1","kind":"SparkApplication",
      "metadata":{{"name":"spark-kueue-doctor","labels":{}}},"spec":{{"mainClass":"Doctor",
      "runtimeVersions":{{"sparkVersion":"4.1.2"}},
      "sparkConf":{{"spark.kubernetes.container.image":"spark","spark.executor.cores":"{}"}}}}}})",
                     labels, cores);
}

std::string DryRun(std::string path) { return kube::WithQuery(std::move(path), "dryRun", "All"); }

bool DeniedByUs(const kube::Reply& reply) {
  return !reply && reply.error().message.contains(std::string(kWebhooksName) + "\" denied");
}

// `worked` says whether the reply shows the hook's effect.
Finding Judge(std::string_view route, const kube::Reply& reply, bool worked) {
  if (worked) return Ok(fmt::format("{} answers", route));
  const std::string fix = fmt::format(
      "see that a replica is ready, and that the API server can reach its webhook port (a firewall "
      "or NetworkPolicy?); if the hook is missing, {}",
      kReinstall);
  if (reply) return Failure(fmt::format("{} had no effect", route), fix);
  const std::string& message = reply.error().message;
  if (message.contains(kWebhooksName)) return Failure(fmt::format("{}: {}", route, message), fix);
  return Warning(fmt::format("{} could not be tried: {}", route, message),
                 "try another namespace with --namespace");
}

class Trips {
 public:
  Trips(const Subject& subject, std::vector<std::string> managed)
      : subject_(subject), client_(subject.client), managed_(std::move(managed)) {
    // Where jobs really run, if anywhere yet.
    const auto with_queue = std::ranges::find_if(managed_, [&](const std::string& ns) {
      const auto queue = subject.catalog.local_queues.lower_bound(ns + "/");
      return queue != subject.catalog.local_queues.end() && queue->first.starts_with(ns + "/");
    });
    ns_ = with_queue == managed_.end() ? managed_.front() : *with_queue;
  }

  Finding DefaultQueue() {
    for (const std::string& ns : managed_) {
      if (subject_.catalog.FindLocalQueue(ns, "default") == nullptr) continue;
      const kube::Reply reply =
          client_.Create(DryRun(kube::kSparkApplications.Collection(ns)), Application("{}"));
      return Judge("/default-queue", reply,
                   reply && reply->Root()["metadata"]["labels"][names::kQueueLabel]);
    }
    return Skipped("/default-queue: there is no LocalQueue named default");
  }

  Finding MutateJob() {
    const kube::Reply reply = Create(kube::kSparkApplications, Application(kQueueLabels));
    return Judge("/mutate-job", reply,
                 reply && api::DecodeJob(reply->Root(), api::JobKind::kApplication).marked);
  }

  Finding ValidateJob() {
    const kube::Reply reply = Create(kube::kSparkApplications, Application(kQueueLabels, "none"));
    return Judge("/validate-job", reply, DeniedByUs(reply));
  }

  Finding Pod() {
    const kube::Reply reply = Create(
        kube::kPods,
        fmt::format(R"({{"metadata":{{"name":"spark-kueue-doctor","labels":{}}},"spec":{}}})",
                    kPodLabels, kPodSpec));
    return Judge("/mutate-pod", reply, reply && api::DecodePod(reply->Root()).gated);
  }

  // The hook takes the queue label off, after which Kueue may put its default there.
  Finding StatefulSet() {
    const kube::Reply reply =
        Create({"/apis/apps/v1", "statefulsets"},
               fmt::format(R"({{"metadata":{{"name":"spark-kueue-doctor","labels":{0}}},
            "spec":{{"selector":{{"matchLabels":{1}}},
            "template":{{"metadata":{{"labels":{1}}},"spec":{2}}}}}}})",
                           kQueueLabels, kPodLabels, kPodSpec));
    return Judge(
        "/mutate-statefulset", reply,
        reply && reply->Root()["metadata"]["labels"][names::kQueueLabel].Text() != "doctor");
  }

  // These two fail closed, so any answer at all shows that they were reached.
  Finding Workload() {
    const kube::Reply reply = Create(
        kube::kWorkloads, fmt::format(R"({{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"Workload",
            "metadata":{{"name":"spark-kueue-doctor","ownerReferences":{}}},
            "spec":{{"podSets":[{{"name":"master","count":1,"template":{{"spec":{}}}}}]}}}})",
                                      kOwner, kPodSpec));
    return Judge("/mutate-workload with /validate-workload", reply, reply || DeniedByUs(reply));
  }

  Finding Resize() {
    std::string path;
    std::string patch;
    const std::string released = fmt::format("{},{}", names::kQueuedLabel, names::kPoolLabel);
    const Result listed =
        ForEach(client_,
                kube::WithSelectors(kube::kPods.Collection(subject_.jobs_ns), released,
                                    "status.phase=Running"),
                [&](api::Json json) {
                  const api::Meta meta = api::DecodeMeta(json);
                  if (meta.terminating) return;
                  path = kube::kPods.Object(meta.ns, meta.name) + "/resize";
                  // Spark puts its own container last.
                  const api::Json containers = json["spec"]["containers"];
                  patch = fmt::format(R"({{"spec":{{"containers":[{{"name":{},"resources":{{
              "requests":{{"memory":"1Pi"}},"limits":{{"memory":"1Pi"}}}}}}]}}}})",
                                      containers.At(containers.Size() - 1)["name"].Dump());
                });
    if (!listed) return Unanswered(listed.error());
    if (path.empty()) return Skipped("/validate-resize: no queued pod is running");
    const kube::Reply reply = client_.Patch(DryRun(path), kube::PatchType::kStrategic, patch);
    if (!reply && reply.error().NotFound()) return Skipped("/validate-resize: no pod resize here");
    return Judge("/validate-resize", reply, DeniedByUs(reply));
  }

  Finding Status() {
    std::string path;
    const Result listed = ForEach(
        client_, kube::kSparkApplications.Collection(subject_.jobs_ns), [&](api::Json json) {
          const status::Application application = status::DecodeApplication(json);
          if (!application.recorded.active || application.operator_writes_fields) return;
          const api::Meta meta = api::DecodeMeta(json);
          path = kube::kSparkApplications.Object(meta.ns, meta.name) + "/status";
        });
    if (!listed) return Unanswered(listed.error());
    if (path.empty()) return Skipped("/mutate-status: no application has executor counts");
    const kube::Reply reply = client_.Patch(DryRun(path), kube::PatchType::kMerge,
                                            R"({"status":{"activeExecutors":null}})");
    return Judge("/mutate-status", reply, reply && reply->Root()["status"][status::kActiveField]);
  }

 private:
  kube::Reply Create(kube::Resource resource, const std::string& body) {
    return client_.Create(DryRun(resource.Collection(ns_)), body);
  }

  const Subject& subject_;
  kube::Client& client_;
  std::vector<std::string> managed_;
  std::string ns_;
};

}  // namespace

Findings CheckRoundTrips(const Subject& subject) {
  const auto read = ReadSettings(subject.client, subject.install_ns);
  if (!read) return {Unanswered(read.error())};
  const std::string& selector = read->settings.managed_namespace_selector;
  std::vector<std::string> managed;
  const Result listed =
      ForEach(subject.client, kube::WithSelectors(kube::kNamespaces.Collection(), selector),
              [&](api::Json json) {
                const api::Meta meta = api::DecodeMeta(json);
                const bool chosen = subject.jobs_ns.empty() || meta.name == subject.jobs_ns;
                if (chosen && !meta.terminating) managed.push_back(meta.name);
              });
  if (!listed) return {Unanswered(listed.error())};
  if (managed.empty()) {
    return {Failure(fmt::format("no namespace{} matches managedJobsNamespaceSelector, {}",
                                subject.jobs_ns.empty() ? "" : " named " + subject.jobs_ns,
                                api::Quote(selector)),
                    "label the namespace, or change that value of the chart")};
  }
  Trips trips(subject, std::move(managed));
  return {trips.DefaultQueue(), trips.MutateJob(), trips.ValidateJob(), trips.Pod(),
          trips.StatefulSet(),  trips.Workload(),  trips.Resize(),      trips.Status()};
}

}  // namespace admin::doctor
