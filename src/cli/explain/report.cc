#include "cli/explain/report.h"

#include <fmt/format.h>

#include "api/json_object.h"

namespace explain {
namespace {

using api::JsonArray;
using api::JsonObject;
using api::Role;

const quota::PodSetPlan& PodSet(const quota::Plan& plan, Role role) {
  return role == Role::kDriver ? plan.driver : plan.executors;
}

std::vector<Role> Roles(const Report& report) {
  if (!report.explained) return {};
  if (!report.explained->plan.executors.sized) return {Role::kDriver};
  return {Role::kDriver, Role::kExecutor};
}

std::string PlacementJson(const spark::Placement& placement) {
  return JsonObject()
      .Add("executors", std::to_string(placement.executors))
      .Add("cores", std::to_string(placement.cores))
      .Add("executorsPerWorker",
           JsonArray(placement.executors_per_worker,
                     [](std::int64_t count) { return std::to_string(count); }))
      .Dump();
}

class Page {
 public:
  void Row(std::string_view label, std::string_view text) {
    text_ += fmt::format("  {:<10} {}\n", label, spark::OneLine(text, 2000));
  }
  void Detail(std::string_view what, std::string_view amount, std::string_view source) {
    Row("", fmt::format("  {:<16} {:>8}  {}", what, amount, source));
  }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

void AddTerms(const std::vector<spark::Term>& terms, Page& page) {
  for (const spark::Term& term : terms) {
    // Terms of memory stay in MiB, so that the eye can add them.
    page.Detail(term.name.empty() ? term.resource : term.name,
                term.name.empty() ? api::FormatAmount(term.resource, term.amount)
                                  : fmt::format("{}Mi", term.amount >> 20),
                term.source);
  }
}

// What the template adds to the terms.
void AddTemplate(const api::PodShape& shape, const std::vector<spark::Term>& terms, Page& page) {
  const auto add = [&](const std::string& what, const api::Resources& requests) {
    if (!requests.empty()) page.Row("", fmt::format("  {}: {}", what, api::ToString(requests)));
  };
  for (const api::Container& container : shape.containers) {
    api::Resources requests = container.requests;
    if (&container == &shape.containers.back()) {
      for (const spark::Term& term : terms) requests.Erase(term.resource);
    }
    add("container " + container.name, requests);
  }
  for (const api::Container& container : shape.init_containers) {
    add(container.sidecar
            ? "sidecar " + container.name
            : fmt::format("init container {} (counts where it is larger)", container.name),
        container.requests);
  }
  add("pod-level requests (in place of the containers')", shape.pod_requests);
  add("pod overhead", shape.overhead);
}

void AddPlan(const Report& report, Page& page) {
  const quota::ExplainedPlan& explained = *report.explained;
  const quota::Plan& plan = explained.plan;
  const std::string_view executor = api::RoleName(report.kind, Role::kExecutor);
  page.Row("mode", fmt::format("{} ({})", quota::ModeName(plan.mode), explained.why_mode));
  api::Resources total;
  for (const Role role : Roles(report)) {
    const quota::PodSetPlan& set = PodSet(plan, role);
    const bool driver = role == Role::kDriver;
    total += set.sized->requests * set.count;
    page.Row(api::RoleName(report.kind, role),
             fmt::format("{} of {}{}", Count(set.count, "pod"), api::ToString(set.sized->requests),
                         driver ? "" : " (" + explained.why_count + ")"));
    const auto& terms = driver ? explained.driver_terms : explained.executor_terms;
    AddTerms(terms, page);
    AddTemplate(set.sized->shape, terms, page);
  }
  if (explained.slots) {
    page.Row("tasks", fmt::format("{} at a time on each executor, limited by {}",
                                  explained.slots->tasks, explained.slots->limited_by));
  }
  page.Row("reserved", api::ToString(total));
  if (plan.mode == quota::Mode::kElastic) {
    page.Row("grows", explained.most_executors
                          ? fmt::format("to {}, as the queue allows",
                                        Count(*explained.most_executors, executor))
                          : "as far as the queue allows");
  }
  std::string ready = fmt::format("with the {}", api::RoleName(report.kind, Role::kDriver));
  if (plan.executors.sized)
    ready +=
        fmt::format(" and {} ({})", Count(plan.ready_executors, executor), explained.why_ready);
  page.Row("ready", ready);
}

}  // namespace

std::string Count(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string ToJson(const Report& report) {
  const auto pod_set = [&](Role role) {
    const quota::PodSetPlan& set = PodSet(report.explained->plan, role);
    return JsonObject()
        .AddText("name", api::RoleName(report.kind, role))
        .Add("count", std::to_string(set.count))
        .Add("requests", api::ToJson(set.sized->requests))
        .Dump();
  };
  const auto error = [](const quota::Problem& problem) {
    return JsonObject().AddText("field", problem.field).AddText("message", problem.message).Dump();
  };
  const auto& explained = report.explained;
  return JsonObject()
      .AddText("kind", api::KindName(report.kind))
      .AddText("name", report.name)
      .Add("mode", explained ? api::Quote(quota::ModeName(explained->plan.mode)) : "null")
      .Add("podsReadyExecutors",
           explained ? std::to_string(explained->plan.ready_executors) : "null")
      .Add("podSets", JsonArray(Roles(report), pod_set))
      .AddUnlessEmpty("placement", report.placed ? PlacementJson(report.placed->placement) : "")
      .Add("warnings", JsonArray(report.warnings, api::Quote))
      .Add("errors", JsonArray(report.errors, error))
      .Dump();
}

std::string ToText(const Report& report) {
  Page page;
  if (report.explained) AddPlan(report, page);
  for (const std::string& verdict : report.queues) page.Row("queue", verdict);
  if (report.placed) {
    std::string_view label = "placement";
    for (const std::string& line : DescribePlacement(*report.placed))
      page.Row(std::exchange(label, ""), line);
  }
  for (const std::string& note : report.notes) page.Row("note", note);
  for (const std::string& warning : report.warnings) page.Row("warning", warning);
  for (const quota::Problem& error : report.errors) {
    // Each starts with the object's name, which is in the title.
    page.Row("error", std::string_view(error.message).substr(error.message.find(": ") + 2));
  }
  return fmt::format("{}: {}\n{}", report.title, report.errors.empty() ? "accepted" : "REFUSED",
                     page.text());
}

}  // namespace explain
