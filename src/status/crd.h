// The operator's CRDs: what they offer, and how our fields get into one.
#pragma once

#include <optional>
#include <string>

#include "api/meta.h"

namespace status {

struct Crd {
  api::Meta meta;
  bool has_suspend = false;   // In the schema of v1.
  bool keeps_fields = false;  // Whether v1 stores all four.
  // The JSON patch that adds whatever a served version lacks of the fields and columns. It applies
  // only to this resourceVersion.
  std::optional<std::string> repair;
};

Crd DecodeCrd(const api::JobKind& kind, api::Json object);

// The JSON patch that removes what `repair` added, and no field that came with the operator.
std::optional<std::string> RestoringPatch(api::Json crd);

}  // namespace status
