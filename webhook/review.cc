#include "webhook/review.h"

#include <fmt/format.h>
#include <openssl/evp.h>

namespace webhook {
namespace {

std::string Base64(const std::string& bytes) {
  std::string text(((bytes.size() + 2) / 3) * 4, '\0');
  // Also writes a terminating zero, for which a std::string has room.
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

std::string Encode(std::string_view uid, const Verdict& verdict) {
  std::string reply = fmt::format(
      R"({{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{{"uid":{},"allowed":{})",
      api::Quote(uid), verdict.refusal.empty());
  const auto out = std::back_inserter(reply);
  if (!verdict.refusal.empty()) {
    fmt::format_to(out, R"(,"status":{{"code":{},"message":{}}})", verdict.code,
                   api::Quote(verdict.refusal));
  } else if (!verdict.patch.empty()) {
    fmt::format_to(out, R"(,"patchType":"JSONPatch","patch":"{}")", Base64(verdict.patch.ToJson()));
  }
  std::string_view lead = R"(,"warnings":[)";
  for (const std::string& warning : verdict.warnings) {
    fmt::format_to(out, "{}{}", std::exchange(lead, ","), api::Quote(warning));
  }
  return reply + (verdict.warnings.empty() ? "}}" : "]}}");
}

}  // namespace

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
                      .kind = request["kind"]["kind"].Text(),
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
