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

Route MakeRoute(std::string path, Hook hook, bool wants_token = false) {
  return {.path = std::move(path),
          .handle = [hook = std::move(hook)](
                        std::string body,
                        bool trusted) { return Answer(std::move(body), trusted, hook); },
          .wants_token = wants_token};
}

}  // namespace

Hooks::Hooks(kube::Client& client, kube::EventRecorder& events, const control::SharedView& view)
    : client_(client.Impatient(kLookupLimit)), events_(events), view_(view) {}

std::vector<Route> Hooks::Routes() {
  const FindOwner owner = std::bind_front(&Hooks::Owner, this);
  const RecordResize record = std::bind_front(&Hooks::Record, this);
  return {
      MakeRoute("/default-queue",
                [this](const Review& review) {
                  return DefaultQueue(review, *view_.Settings(), *view_.QueueConfig());
                }),
      MakeRoute("/mutate-job",
                [this](const Review& review) { return MarkJob(review, *view_.Settings()); }),
      MakeRoute("/validate-job", [this](const Review& review) { return ValidateJob(review); }),
      MakeRoute("/mutate-pod", GatePod),
      MakeRoute("/mutate-executor",
                [this](const Review& review) {
                  return ClaimExecutor(review, std::bind_front(&Hooks::Pod, this));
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
          /*wants_token=*/true),
      MakeRoute("/mutate-status",
                [this](const Review& review) { return MutateStatus(review, *view_.Settings()); })};
}

std::optional<api::Pod> Hooks::Pod(std::string_view ns, std::string_view name) {
  const kube::Reply reply = client_->Get(kube::kPods.Object(ns, name));
  return reply ? std::optional(jobs::DecodePod(reply->Root())) : std::nullopt;
}

Verdict Hooks::ValidateJob(const Review& review) {
  const JobLookups lookups{
      .holds_quota =
          [this](const api::Job& job) {
            return control::HoldsQuota(*client_, job).transform_error(control::Brief);
          },
      .find_job = [this](const api::JobKey& key) -> std::optional<api::JsonDocument> {
        kube::Reply reply = client_->Get(kube::JobResource(*key.kind).Object(key.ns, key.name));
        return reply ? std::optional(std::move(*reply)) : std::nullopt;
      },
      .try_pod =
          [&](const std::string& pod) {
            const kube::Reply reply = client_->Create(
                kube::WithQuery(kube::kPods.Collection(review.ns), "dryRun", "All"), pod);
            return reply ? std::string() : reply.error().message;
          }};
  Verdict verdict = CheckJob(review, *view_.Settings(), *view_.QueueConfig(), lookups);

  const api::JobKind* kind = jobs::FindKind(review.kind);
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
  api::JsonValue patch;
  patch["metadata"]["uid"] = pod.meta.uid;
  patch["metadata"]["annotations"][names::kPendingResizeAnnotation] =
      request.empty() ? nullptr : api::JsonValue(request);
  const kube::Reply reply = client_->Patch(kube::kPods.Object(pod.meta.ns, pod.meta.name),
                                           kube::PatchType::kMerge, api::Dump(patch));
  if (!reply) return std::unexpected(control::Brief(reply.error()));
  const auto cached = view_.Find(pod.Job());
  if (event) control::Record(events_, pod.Job(), cached ? cached->job.get() : nullptr, *event);
  return {};
}

}  // namespace webhook
