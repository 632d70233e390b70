// Asking for more than is needed, while the queue has room to spare. A job that goes on growing
// finds its quota waiting. One that does not gives back its smallest increments, which merges them.
#pragma once

#include <string_view>

#include "quota/ranking.h"

namespace quota {

// `usual`, or a larger bid if one is due. `hash` names the increments that are made for this need.
Bid BidAhead(const AttemptContext& context, const Need& need, std::string_view hash, Bid usual);

void NoteAskedAhead(const AttemptContext& context);
bool HasAskedAhead(const AttemptContext& context);

// Whether spare room that it may have got that way is wanted by others.
bool IsAheadOfOthers(const AttemptContext& context);

}  // namespace quota
