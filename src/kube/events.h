// Kubernetes events, written in the background.
#pragma once

#include <memory>
#include <string>

#include "kube/client.h"

namespace kube {

struct Event {
  struct Subject {
    std::string api_version;
    std::string kind;
    std::string ns;
    std::string name;
    std::string uid;
  };
  Subject regarding;
  bool warning = false;
  std::string reason;
  std::string note;  // Cut to the 1 kB that Kubernetes stores.
};

// Record never blocks. Repeats become a series, and each object and reason has a rate limit under
// which the newest note still arrives.
class EventRecorder {
 public:
  EventRecorder(Client& client, std::string instance);
  ~EventRecorder();

  void Record(Event event);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace kube
