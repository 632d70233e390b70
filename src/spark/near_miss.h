// Spark ignores a key that it does not know, so a slip in one silently leaves the default.
#pragma once

#include <string_view>

#include "spark/conf.h"

namespace spark {

// Whether the two are the same but for case, punctuation and at most one typing slip.
bool Resembles(std::string_view text, std::string_view known);

// Warns of keys that resemble one that decides the charge. Values are never shown: they may be
// secrets.
void WarnOfNearMisses(const Conf& conf);

}  // namespace spark
