#include "api/packed_pod.h"

#include <utility>

#include "api/intern_table.h"

namespace api {
namespace {

// Of what mostly sets the pods of a cluster apart.
std::size_t Hash(const Pod& pod) {
  std::size_t hash = std::hash<std::string>()(pod.job_name);
  for (const std::size_t more :
       {std::hash<std::string>()(pod.app_id), std::hash<std::string>()(pod.pool),
        std::hash<const void*>()(pod.gated.get()), std::hash<const void*>()(pod.resizing.get()),
        static_cast<std::size_t>(pod.deletion_cost),
        static_cast<std::size_t>(pod.lost_at.value_or(Time()).time_since_epoch().count())})
    hash = (hash * 1'000'003) ^ more;
  return hash;
}

}  // namespace

PackedPod::PackedPod(Pod pod)
    : created_(std::exchange(pod.meta.created, {})),
      started_(std::exchange(pod.started, {})),
      number_(std::exchange(pod.number, {})) {
  const std::string texts = pod.meta.name + '\0' + pod.meta.uid + '\0' + pod.meta.version + '\0';
  texts_ = std::make_unique_for_overwrite<char[]>(texts.size());
  texts.copy(texts_.get(), texts.size());
  pod.meta = {.ns = std::move(pod.meta.ns), .terminating = pod.meta.terminating};
  static InternTable<Pod> table;
  rest_ = table.Share(
      Hash(pod), [&pod](const Pod& known) { return known == pod; }, [&pod] { return pod; });
}

Identity PackedPod::identity() const {
  const std::string_view name = texts_.get();
  const std::string_view uid = name.end() + 1;
  return {.ns = rest_->meta.ns, .name = name, .uid = uid, .version = uid.end() + 1};
}

Pod PackedPod::Unpack() const {
  Pod pod = *rest_;
  const Identity own = identity();
  pod.meta.name = own.name;
  pod.meta.uid = own.uid;
  pod.meta.version = own.version;
  pod.meta.created = created_;
  pod.started = started_;
  pod.number = number_;
  return pod;
}

bool OnlyVersionDiffers(Pod before, const Pod& after) {
  before.meta.version = after.meta.version;
  return before == after;
}

}  // namespace api
