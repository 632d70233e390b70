#include "fake_api.h"

#include <nlohmann/json.hpp>
#include <utility>

using nlohmann::json;

api::JsonDocument FakeApi::Read(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  return api::JsonDocument::Parse(objects_.contains(path) ? objects_[path] : "null").value();
}

void FakeApi::Put(const std::string& path, const std::string& object) {
  const std::scoped_lock lock(mutex_);
  json stored = json::parse(object);
  stored["metadata"]["resourceVersion"] = std::to_string(++version_);
  objects_[path] = stored.dump();
}

void FakeApi::Merge(const std::string& path, const std::string& patch) {
  const std::scoped_lock lock(mutex_);
  json object = json::parse(objects_.at(path));
  object.merge_patch(json::parse(patch));
  Put(path, object.dump());
}

void FakeApi::Remove(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  objects_.erase(path);
}

std::vector<api::JsonDocument> FakeApi::All() {
  const std::scoped_lock lock(mutex_);
  std::vector<api::JsonDocument> all;
  all.reserve(objects_.size());
  for (const auto& [path, object] : objects_) all.push_back(Read(path));
  return all;
}

int FakeApi::Writes() {
  const std::scoped_lock lock(mutex_);
  return writes_;
}

void FakeApi::Fail(int status) {
  const std::scoped_lock lock(mutex_);
  failure_ = status;
}

void FakeApi::BeforeNextWrite(std::function<void()> action) {
  const std::scoped_lock lock(mutex_);
  before_write_ = std::move(action);
}

std::expected<kube::HttpResult, kube::Error> FakeApi::Handle(const kube::HttpCall& call) {
  using Result = kube::HttpResult;
  const std::scoped_lock lock(mutex_);
  if (call.method != "GET" && before_write_) std::exchange(before_write_, nullptr)();
  if (failure_ != 0) return Result{.status = failure_};
  std::string path = call.path.substr(0, call.path.find('?'));
  if (call.method != "POST" && !objects_.contains(path)) return Result{.status = 404};
  if (call.method == "GET") return Result{.status = 200, .body = objects_[path]};

  json object = json::parse(call.body);
  if (call.method == "POST") {
    path += '/' + object["metadata"]["name"].get<std::string>();
    if (objects_.contains(path)) return Result{.status = 409};
  } else {
    const json old = json::parse(objects_[path]);
    if (call.content_type.contains("json-patch")) object = old.patch(object);
    if (call.content_type.contains("merge-patch")) {
      const json patch = std::exchange(object, old);
      object.merge_patch(patch);
    }
    if (object["metadata"]["resourceVersion"] != old["metadata"]["resourceVersion"]) {
      return Result{.status = 409};
    }
  }
  ++writes_;
  Put(path, object.dump());
  return Result{.status = 200, .body = objects_[path]};
}
