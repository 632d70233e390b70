// Finds the cluster as kubectl does, and gives a client for it.
#pragma once

#include <expected>
#include <memory>
#include <string>
#include <vector>

#include "kube/client.h"

namespace kube {

struct ConnectOptions {
  // If empty: the files in KUBECONFIG, else the pod's service account, else ~/.kube/config.
  std::string kubeconfig;
  std::string context;  // If empty: the current one.
  // kubectl's --as, --as-uid and --as-group. Each replaces its entry in the kubeconfig.
  std::string as_user;
  std::string as_uid;
  std::vector<std::string> as_groups;
};

struct Cluster {
  std::unique_ptr<Client> client;
  std::string ns;  // The context's or the service account's. Empty if it names none.
  std::string server;
  bool in_pod = false;  // Whether the credentials are the pod's service account.
};

// Makes no call yet. The error is a sentence for the user. The process ignores SIGPIPE afterwards.
std::expected<Cluster, std::string> Connect(const ConnectOptions& options);

}  // namespace kube
