// Java's properties format, which spark-defaults.conf and a driver's spark.properties are in.
#pragma once

#include <string_view>

#include "api/json.h"

namespace spark {

// Of two equal keys the last counts. Values are trimmed, as Spark trims them.
api::StringMap ParseProperties(std::string_view text);

}  // namespace spark
