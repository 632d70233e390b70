// From the bytes of a file to its documents.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "yaml/tree.h"

namespace yaml {

inline constexpr std::size_t kMaxFileBytes = std::size_t{32} << 20;

// Takes YAML, of which JSON is a part, in UTF-8 or in UTF-16 with a byte order mark. Calls
// `on_document` for each document up to the first fault.
std::optional<ReadError> ReadDocuments(std::string_view bytes,
                                       const std::function<void(const Tree&)>& on_document);

}  // namespace yaml
