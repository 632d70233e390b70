// From the bytes of a file to its documents.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "cli/explain/tree.h"

namespace explain {

inline constexpr std::size_t kMaxFileBytes = std::size_t{32} << 20;

// Takes YAML or JSON, in UTF-8, UTF-16 or UTF-32. Calls `on_document` for each document up to the
// first fault.
std::optional<ReadError> ReadDocuments(std::string_view bytes,
                                       const std::function<void(const Tree&)>& on_document);

}  // namespace explain
