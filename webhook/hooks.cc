#include "webhook/hooks.h"

#include "api/json_writer.h"
#include "api/names.h"
#include "control/job_events.h"
#include "control/lookups.h"
#include "jobs/registry.h"
#include "webhook/pod_hooks.h"
#include "webhook/status_hook.h"

namespace webhook {
namespace {

using namespace std::chrono_literals;

// Well within the time that the API server gives a hook.
constexpr auto kLookupLimit = 3s;
// Far longer than a working watch lags.
constexpr auto kDistrustAfterEdit = 5s;

// The API server shows a hook's address to the caller when the hook fails closed, so the hooks that
// fail open have a token of their own.
constexpr char kFailClosedToken[] = "token";
constexpr char kFailOpenToken[] = "fail-open-token";

Route MakeRoute(std::string path, Hook hook, std::string token_hook = "",
                std::string token_key = "") {
  return {.path = std::move(path),
          .handle = [hook = std::move(hook)](
                        std::string body,
                        bool trusted) { return Answer(std::move(body), trusted, hook); },
          .token_hook = std::move(token_hook),
          .token_key = std::move(token_key)};
}

}  // namespace

Hooks::Hooks(kube::Client& client, kube::EventRecorder& events, const control::SharedView& view)
    : client_(client.Impatient(kLookupLimit)), events_(events), view_(view) {}

std::vector<Route> Hooks::Routes() {
  const FindOwner owner = std::bind_front(&Hooks::Owner, this);
  const FindPod pod = std::bind_front(&Hooks::Find, this, kube::kPods);
  const jobs::FindJob job = [this](const api::JobKey& key) {
    return Find(kube::JobResource(*key.kind), key.ns, key.name);
  };
  const RecordResize record = std::bind_front(&Hooks::Record, this);
  return {
      MakeRoute("/default-queue",
                [this](const Review& review) {
                  return DefaultQueue(review, *view_.Settings(), *view_.QueueConfig());
                }),
      MakeRoute("/mutate-job",
                [this](const Review& review) {
                  return MarkJob(review, *view_.Settings(), *view_.QueueConfig());
                }),
      MakeRoute("/validate-job", [this](const Review& review) { return ValidateJob(review); }),
      MakeRoute("/mutate-pod", GatePod),
      MakeRoute("/mutate-driver",
                [this](const Review& review) {
                  return ClaimDriver(review, *view_.Settings(), *view_.QueueConfig());
                }),
      MakeRoute("/mutate-executor",
                [this, pod](const Review& review) {
                  return ClaimExecutor(review, *view_.Settings(), *view_.QueueConfig(), pod);
                }),
      MakeRoute("/observe-pod",
                [this, pod](const Review& review) {
                  return ObservePod(review, *view_.Settings(), *view_.QueueConfig(), pod);
                }),
      MakeRoute("/mutate-statefulset", ClaimStatefulSet),
      MakeRoute("/mutate-workload",
                [this, owner](const Review& review) {
                  return ShapeBase(review, owner, *view_.QueueConfig());
                }),
      MakeRoute("/validate-workload",
                [owner](const Review& review) { return CheckBase(review, owner); }),
      MakeRoute(
          "/validate-resize",
          [record](const Review& review) { return CheckResize(review, control::Now(), record); },
          "resize.admission.spark-kueue", kFailClosedToken),
      MakeRoute(
          "/mutate-conf",
          [this, pod](const Review& review) {
            return ReadDriverConf(review, *view_.Settings(), *view_.QueueConfig(), pod,
                                  std::bind_front(&Hooks::Annotate, this));
          },
          "conf.admission.spark-kueue", kFailOpenToken),
      MakeRoute(
          "/validate-placement",
          [this, job](const Review& review) {
            return CheckPlacement(review, *view_.Settings(), *view_.QueueConfig(), job);
          },
          "placement.admission.spark-kueue", kFailOpenToken),
      MakeRoute("/mutate-status",
                [this](const Review& review) { return MutateStatus(review, *view_.Settings()); })};
}

std::optional<api::JsonDocument> Hooks::Find(const kube::Resource& resource, std::string_view ns,
                                             std::string_view name) {
  kube::Reply reply = client_->Get(resource.Object(ns, name));
  return reply ? std::optional(std::move(*reply)) : std::nullopt;
}

std::expected<void, std::string> Hooks::Annotate(const api::Meta& pod,
                                                 const api::StringMap& annotations) {
  api::JsonValue patch{{"metadata", {{"uid", pod.uid}}}};
  for (const auto& [key, value] : annotations)
    patch["metadata"]["annotations"][key] = value.empty() ? nullptr : api::JsonValue(value);
  const kube::Reply reply = client_->Patch(kube::kPods.Object(pod.ns, pod.name),
                                           kube::PatchType::kMerge, api::Dump(patch));
  if (!reply) return std::unexpected(control::Brief(reply.error()));
  return {};
}

Verdict Hooks::ValidateJob(const Review& review) {
  const JobLookups lookups{
      .holds_quota =
          [this](const api::Job& job) {
            return control::HoldsQuota(*client_, job).transform_error(control::Brief);
          },
      .try_pod =
          [&](const std::string& pod) {
            const kube::Reply reply = client_->Create(
                kube::WithQuery(kube::kPods.Collection(review.ns), "dryRun", "All"), pod);
            return reply ? std::string() : reply.error().message;
          }};
  Verdict verdict = CheckJob(review, *view_.Settings(), *view_.QueueConfig(), lookups);

  const api::JobKind* kind = jobs::FindKindOf(review.object);
  if (kind == nullptr || !review.old_object || review.dry_run || !verdict.refusal.empty())
    return verdict;
  // Only jobs that exist are remembered, so that forged reviews cannot fill the map.
  const std::string name = review.old_object["metadata"]["name"].String();
  if (const auto cached = view_.Find({.kind = kind, .ns = std::string(review.ns), .name = name})) {
    const Clock::time_point now = Clock::now();
    const std::scoped_lock lock(mutex_);
    std::erase_if(edited_,
                  [now](const auto& edit) { return now - edit.second > kDistrustAfterEdit; });
    edited_[cached->meta.uid] = now;
  }
  return verdict;
}

std::expected<std::shared_ptr<const control::CachedJob>, std::string> Hooks::Owner(
    const api::JobKey& key, std::string_view uid, std::int64_t generation) {
  const auto just_edited = [&] {
    const std::scoped_lock lock(mutex_);
    const auto edit = edited_.find(uid);
    return edit != edited_.end() && Clock::now() - edit->second <= kDistrustAfterEdit;
  };
  auto job = view_.Find(key);
  if (job && job->meta.uid == uid && job->job->generation >= generation &&
      view_.Jobs(*key.kind).Current() && !just_edited()) {
    return job;
  }
  const kube::Reply reply = client_->Get(kube::JobResource(*key.kind).Object(key.ns, key.name));
  if (!reply && !reply.error().NotFound()) return std::unexpected(control::Brief(reply.error()));
  if (!reply || reply->Root()["metadata"]["uid"].Text() != uid) return nullptr;
  return std::make_shared<const control::CachedJob>(
      control::DecodeCachedJob(reply->Root(), *key.kind));
}

std::expected<void, std::string> Hooks::Record(const api::Pod& pod, const std::string& request,
                                               const std::optional<quota::Event>& event) {
  if (auto written = Annotate(pod.meta, {{names::kPendingResizeAnnotation, request}}); !written)
    return written;
  const auto cached = view_.Find(pod.Job());
  if (event) control::Record(events_, pod.Job(), cached ? cached->job.get() : nullptr, *event);
  return {};
}

}  // namespace webhook
