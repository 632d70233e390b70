#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "api/hash.h"
#include "api/names.h"
#include "api/strings.h"
#include "quota/new_workload.h"
#include "quota/phases.h"
#include "quota/pod_update.h"
#include "quota/queue_policy.h"

namespace quota {
namespace {

void Waiting(Pass& pass, std::string message, bool warning = false) {
  pass.Explain({.reason = "Waiting", .message = std::move(message), .warning = warning});
}

void CannotQueue(Pass& pass, std::string message) {
  pass.Explain({.reason = "CannotQueue", .message = std::move(message), .warning = true});
}

bool HasUsablePlan(const Pass& pass) {
  return pass.attempt.job && pass.snapshot.plan->errors.empty();
}

std::string_view FinishReason(const api::Workload& workload) {
  return workload.Find("Finished")->reason;
}

void Create(Pass& pass, api::Workload base) {
  Note note{.reason = "CreatedWorkload",
            .message = fmt::format("Created Workload {} in queue {}, for {}", base.meta.name,
                                   base.queue, api::ToString(base.Total()))};
  pass.Write(CreateWorkload{std::move(base)}, std::move(note));
}

// Its pods are running, so it must come back on the flavors that it had.
api::Workload OnSameFlavors(const Pass& pass, const api::Workload& old) {
  api::Workload base = CopyOf(pass, old, api::Part::kBase, "b" + api::HexDigest(old.meta.uid, 4));
  for (const auto& [before, after] : std::views::zip(old.pod_sets, base.pod_sets)) {
    if (!before.assignment) continue;
    after.sized = api::Share(OnFlavors(*pass.snapshot.catalog, old.cluster_queue,
                                       *before.assignment, before.sized->shape));
  }
  return base;
}

// Kueue finishes a Workload that lost its owner, so an orphan's pods need an ownerless one. So do
// those of a slice whose successor is gone.
void ReplaceOrphanedBase(Pass& pass) {
  const auto old = std::ranges::find_if(pass.attempt.finished, [](const WorkloadPtr& workload) {
    const std::string_view reason = FinishReason(*workload);
    return workload->part != api::Part::kIncrement &&
           (reason == "OwnerNotFound" || reason == "WorkloadSliceReplaced");
  });
  if (old != pass.attempt.finished.end()) {
    Create(pass, OnSameFlavors(pass, **old));
  } else if (!pass.IsCluster() && pass.attempt.driver && pass.attempt.driver->gated &&
             pass.HasLasted("ownerless", std::chrono::minutes(1))) {
    // No job and no base: nothing could ever release it. A master would only be made again.
    pass.Delete(pass.attempt.driver);
  }
}

// False while a finished base of this attempt still stands in the way of a new one.
bool ClearFinishedBases(Pass& pass) {
  bool clear = true;
  for (const WorkloadPtr& old : pass.attempt.finished) {
    if (old->part == api::Part::kIncrement) continue;
    clear = false;
    if (FinishReason(*old) == "FailedToStart" && !old->meta.terminating &&
        old->Annotation(names::kPlanHashAnnotation) == PlanHash(*pass.snapshot.plan)) {
      pass.Explain(
          {.reason = "FailedToStart", .message = old->Find("Finished")->message, .warning = true});
    } else {
      pass.Retire(old);
    }
  }
  return clear;
}

void CreateBase(Pass& pass) {
  const Attempt& attempt = pass.attempt;
  if (attempt.orphaned) return ReplaceOrphanedBase(pass);
  if (!attempt.job || attempt.job->meta.terminating || !attempt.driver) return;
  if (pass.memory.had_operator_base)
    return Waiting(pass, "The operator has withdrawn its Workload");
  const Plan& plan = *pass.snapshot.plan;
  if (!plan.errors.empty()) return CannotQueue(pass, plan.errors.front().message);
  if (attempt.job->queue.empty()) {
    return CannotQueue(pass,
                       fmt::format("Its pods wait for quota, but label {} is gone; put it back",
                                   names::kQueueLabel));
  }
  if (!ClearFinishedBases(pass) || HeldByEarlierAttempt(pass)) return;
  if (!pass.snapshot.probed_executor && plan.executors.sized) {
    pass.outcome.probe_for = attempt.driver;
    return;
  }
  api::Workload base = NewBase(pass, "b" + PlanHash(plan).substr(0, 4));
  auto priority = ResolvePriority(*pass.snapshot.catalog, *attempt.job, base.pod_sets);
  if (!priority) return CannotQueue(pass, std::move(priority.error()));
  base.priority = std::move(*priority);
  Create(pass, std::move(base));
}

bool IsOutdated(const Pass& pass, const api::Workload& base) {
  // The operator replaces its own.
  if (!base.Ours() || !HasUsablePlan(pass) || base.Reserved() || !base.active) return false;
  const std::string_view hash = base.Annotation(names::kPlanHashAnnotation);

  // A requeued slice would wait for all the executors that the attempt once had.
  if (base.part == api::Part::kSlice && pass.attempt.Released().empty()) return true;

  const api::Catalog& catalog = *pass.snapshot.catalog;
  const bool has_slot = base.Total().Has(names::kDriversResource);
  const std::string& queue = pass.attempt.job->queue;  // Where it is about to be moved, if it is.
  const bool slot_is_wrong = catalog.FindPolicy(base.meta.ns, queue) != nullptr &&
                             has_slot != TakesDriverSlot(catalog, base.meta.ns, queue);
  return slot_is_wrong || hash != PlanHash(*pass.snapshot.plan);
}

std::vector<std::string> AdmissionGates(const api::StringMap& annotations) {
  std::vector<std::string> gates;
  for (const auto piece :
       std::views::split(api::Lookup(annotations, names::kAdmissionGatedByAnnotation), ',')) {
    std::string gate(piece.begin(), piece.end());
    std::erase(gate, ' ');
    if (!gate.empty()) gates.push_back(std::move(gate));
  }
  return gates;
}

void SayWhy(Pass& pass, const api::Workload& base) {
  const std::string& name = base.meta.name;
  if (!base.active) {
    const api::Condition* evicted = base.Find("Evicted");
    return Waiting(pass, fmt::format("Workload {} is deactivated ({}); set its spec.active to true",
                                     name, evicted == nullptr ? "by a user" : evicted->message));
  }
  if (base.Usable()) return;  // The operator is about to create the driver.
  // Kueue finishes a slice a moment before it admits the next.
  if (base.part == api::Part::kSlice && !pass.HasLasted("handing over", std::chrono::seconds(1)))
    return;
  if (base.Reserved()) {
    std::string checks;
    for (const api::AdmissionCheck& check : base.checks) {
      checks += fmt::format("; {} is {}{}{}", check.name, check.state,
                            check.message.empty() ? "" : ": ", check.message);
    }
    return pass.Explain(
        {.reason = "UpdatedAdmissionCheck",
         .message =
             fmt::format("Workload {} has quota and waits for admission checks{}", name, checks)});
  }
  if (pass.snapshot.catalog->FindLocalQueue(base.meta.ns, base.queue) == nullptr) {
    return Waiting(pass,
                   fmt::format("Label {} is {}, but namespace {} has no such LocalQueue; create it "
                               "or name another",
                               names::kQueueLabel, api::Quote(base.queue), base.meta.ns),
                   /*warning=*/true);
  }
  if (const auto by = base.Annotation(names::kAdmissionGatedByAnnotation); !by.empty()) {
    return Waiting(pass, fmt::format("Workload {} is held by {}", name, by));
  }
  // Until Kueue has looked at it there is nothing to tell, and most never wait.
  pass.report.why = "Kueue has not looked at its Workload yet";
  const api::Condition* reserved = base.Find("QuotaReserved");
  if (reserved == nullptr && !pass.HasLasted("unseen", std::chrono::seconds(5))) return;
  pass.report.why.clear();
  Waiting(pass, fmt::format("Workload {} waits in queue {} for {}{}{}", name, base.queue,
                            api::ToString(base.Total()), reserved == nullptr ? "" : ": ",
                            reserved == nullptr ? "" : reserved->message));
}

}  // namespace

void FollowJob(Pass& pass) {
  const WorkloadPtr& base = pass.attempt.base;
  const JobPtr& job = pass.attempt.job;
  if (!job || !base->Ours()) return;
  api::Workload after = *base;
  std::string changes;
  if (!base->Reserved() && !job->queue.empty() && job->queue != base->queue) {
    after.queue = job->queue;
    changes += ", queue " + job->queue;
  }
  const auto priority = ResolvePriority(*pass.snapshot.catalog, *job, base->pod_sets);
  if (!priority) {
    pass.outcome.notes.push_back(
        {.reason = "CannotQueue", .message = priority.error(), .warning = true});
  } else if (priority->class_name != base->priority.class_name ||
             priority->class_kind != base->priority.class_kind) {
    const bool both_of_kueue = priority->class_kind == "WorkloadPriorityClass" &&
                               priority->class_kind == base->priority.class_kind;
    if (!base->Reserved() || both_of_kueue) {
      after.priority = *priority;
      changes += fmt::format(", priority {}", priority->value);
    }
  }
  // Kueue lets admission gates be removed, but never added.
  const auto wanted = AdmissionGates(job->annotations);
  auto gates = AdmissionGates(base->annotations);
  if (std::erase_if(gates, [&wanted](const std::string& gate) {
        return !std::ranges::contains(wanted, gate);
      }) > 0) {
    after.annotations.erase(names::kAdmissionGatedByAnnotation);
    if (!gates.empty()) {
      after.annotations.emplace(names::kAdmissionGatedByAnnotation,
                                fmt::format("{}", fmt::join(gates, ",")));
    }
    changes += ", fewer admission gates";
  }
  if (changes.empty()) return;
  pass.Write(EditWorkload{.before = base, .after = std::move(after)},
             Note{.reason = "UpdatedWorkload",
                  .message = fmt::format("Updated Workload {}{}", base->meta.name, changes)});
}

void Wait(Pass& pass) {
  pass.report.state = State::kWaiting;
  // Pods may be out already: past the gate in an outage, or left when a base was taken away.
  ShrinkWithPods(pass);

  const WorkloadPtr& base = pass.attempt.base;
  if (!base) return CreateBase(pass);
  if (base->meta.terminating) {
    if (base->Ours()) pass.Retire(base);
    return;
  }
  if (IsOutdated(pass, *base)) {
    return pass.Write(
        DeleteWorkload{base},
        Note{.reason = "DeletedWorkload",
             .message = fmt::format("Deleted Workload {}, which no longer matches the job",
                                    base->meta.name)});
  }
  FollowJob(pass);
  Inherit(pass);
  ApplyRetention(pass, *base);
  SayWhy(pass, *base);
}

}  // namespace quota
