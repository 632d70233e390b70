#include "webhook/review.h"

#include <fmt/format.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <ranges>
#include <utility>

#include "kube/encoding.h"

namespace webhook {
namespace {

using Writer = rapidjson::Writer<rapidjson::StringBuffer>;

// The writer would pass on invalid UTF-8, such as a user's value that a message cuts short.
void WriteText(Writer& out, std::string_view text) {
  const std::string quoted = api::Quote(text);
  out.RawValue(quoted.data(), quoted.size(), rapidjson::kStringType);
}

std::string Encode(std::string_view uid, const Verdict& verdict) {
  rapidjson::StringBuffer buffer;
  Writer out(buffer);
  out.StartObject();
  out.Key("apiVersion");
  out.String("admission.k8s.io/v1");
  out.Key("kind");
  out.String("AdmissionReview");
  out.Key("response");
  out.StartObject();
  out.Key("uid");
  WriteText(out, uid);
  out.Key("allowed");
  out.Bool(verdict.refusal.empty());
  if (!verdict.refusal.empty()) {
    out.Key("status");
    out.StartObject();
    out.Key("code");
    out.Int(verdict.code);
    out.Key("message");
    WriteText(out, verdict.refusal);
    out.EndObject();
  } else if (!verdict.patch.empty()) {
    out.Key("patchType");
    out.String("JSONPatch");
    out.Key("patch");
    const std::string quoted = '"' + kube::EncodeBase64(verdict.patch.ToJson()) + '"';
    out.RawValue(quoted.data(), quoted.size(), rapidjson::kStringType);
  }
  if (!verdict.warnings.empty()) {
    out.Key("warnings");
    out.StartArray();
    for (const std::string& warning : verdict.warnings) WriteText(out, warning);
    out.EndArray();
  }
  out.EndObject();
  out.EndObject();
  return {buffer.GetString(), buffer.GetSize()};
}

}  // namespace

Verdict OnlyWarning(Verdict verdict) {
  const std::string refusal = std::exchange(verdict.refusal, {});
  for (const auto line : std::views::split(refusal, '\n')) {
    verdict.warnings.push_back(
        fmt::format("would be refused once the namespace is enforced: {}", std::string_view(line)));
  }
  return verdict;
}

HttpReply Answer(std::string body, bool trusted, const Hook& hook) {
  const auto document = api::JsonDocument::Parse(std::move(body));
  if (!document) {
    return {.status = 400,
            .body = fmt::format("The body is not usable JSON at byte {}. {}",
                                document.error().offset, document.error().message)};
  }
  const api::Json root = document->Root();
  const api::Json request = root["request"];
  const Review review{.operation = request["operation"].Text(),
                      .ns = request["namespace"].Text(),
                      .user = request["userInfo"]["username"].Text(),
                      .object = request["object"],
                      .old_object = request["oldObject"],
                      .dry_run = request["dryRun"].IsTrue(),
                      .trusted = trusted};
  if (root["apiVersion"].Text() != "admission.k8s.io/v1" || request["uid"].Text().empty() ||
      (review.object.type() != api::Json::Type::kObject && review.operation != "DELETE")) {
    return {.status = 400,
            .body =
                "The body must be an admission.k8s.io/v1 AdmissionReview with request.uid and "
                "request.object."};
  }
  return {.body = Encode(request["uid"].Text(), review.object ? hook(review) : Verdict())};
}

}  // namespace webhook
