// Spark ignores a key that it does not know, so a slip in one silently leaves the default.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spark/conf.h"

namespace spark {

// Whether the two are the same but for case, punctuation and at most one typing slip.
bool Resembles(std::string_view text, std::string_view known);

// The one of `known` that takes the fewest typing slips to reach, if that is few for its length.
std::optional<std::string_view> Nearest(std::string_view name,
                                        const std::vector<std::string_view>& known);

// The key that `key` was meant to be, of those that size or start pods. Empty if there is none.
std::string KeyMeant(std::string_view key);

// Values are never shown: they may be secrets.
void WarnOfNearMisses(const Conf& conf);

}  // namespace spark
