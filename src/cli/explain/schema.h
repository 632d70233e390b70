// What the API server would refuse before any webhook saw the object. It covers the fields that
// decide the charge, not the whole CRD.
#pragma once

#include <set>
#include <string_view>

#include "api/meta.h"
#include "cli/explain/tree.h"
#include "spark/findings.h"

namespace explain {

// Returns the numbers and booleans that should have been in quotes. Each finding names `file` and
// a line.
std::set<NodeId> CheckSchema(const Tree& tree, NodeId object, api::JobKind kind,
                             std::string_view file, spark::Findings& findings);

}  // namespace explain
