// What the API server would refuse before any webhook saw the object. It covers the fields that
// size and start pods, not the whole CRD.
#pragma once

#include <set>
#include <string_view>

#include "api/meta.h"
#include "spark/findings.h"
#include "spark/schema.h"
#include "yaml/tree.h"

namespace explain {

// Returns the numbers and booleans that should have been in quotes. Each finding names `file` and
// a line.
std::set<yaml::NodeId> CheckSchema(const yaml::Tree& tree, yaml::NodeId object,
                                   const api::JobKind& kind, const spark::Schema& schema,
                                   std::string_view file, spark::Findings& findings);

}  // namespace explain
