// A pod in the least memory. The pods of one job differ in little but their names, so they share
// the rest.
#pragma once

#include <memory>
#include <optional>

#include "api/pod.h"

namespace api {

class PackedPod {
 public:
  explicit PackedPod(Pod pod);

  [[nodiscard]] Pod Unpack() const;
  [[nodiscard]] Identity identity() const;
  // Whether all that we keep of it is the same, but for its version. Never for one that is gated or
  // resizing.
  [[nodiscard]] bool SameButForVersion(const PackedPod& other) const;

 private:
  std::shared_ptr<const Pod> rest_;
  std::unique_ptr<char[]> texts_;  // Its name, uid and version, each ended by a zero.
  Time created_;
  Time started_;
  std::optional<std::int64_t> number_;
};

}  // namespace api
