// An API server in memory, with versions and conflicts, behind the real client.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "kube/rest_client.h"

class FakeApi {
 public:
  kube::Client& client() { return *client_; }

  // Null if there is no such object.
  api::JsonDocument Read(const std::string& path);
  void Put(const std::string& path, const std::string& object);
  void Merge(const std::string& path, const std::string& patch);
  void Remove(const std::string& path);
  std::vector<api::JsonDocument> All();
  int Writes();
  // Every call gets this status; 0 ends the failure.
  void Fail(int status);
  // Runs once, just before the next write is judged.
  void BeforeNextWrite(std::function<void()> action);

 private:
  std::expected<kube::HttpResult, kube::Error> Handle(const kube::HttpCall& call);

  std::recursive_mutex mutex_;
  std::map<std::string, std::string> objects_;
  int version_ = 0;
  int writes_ = 0;
  int failure_ = 0;
  std::function<void()> before_write_;
  std::unique_ptr<kube::Client> client_ =
      kube::MakeClient([this](const kube::HttpCall& call) { return Handle(call); });
};
