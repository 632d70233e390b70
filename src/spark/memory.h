// The memory of a driver or executor pod, term by term.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "api/meta.h"
#include "spark/conf.h"

namespace spark {

// Spark does not start with less.
inline constexpr std::int64_t kSmallestHeapMib = 450;

enum class Language : std::uint8_t { kJvm, kPython, kR };

// By the name of the main file, as spark-submit tells it.
Language LanguageOfFile(std::string_view name);

// One part of a pod's request, and the setting behind it.
struct Term {
  std::string resource;
  std::string name;         // "heap", "overhead"; empty if the resource has only this term.
  std::int64_t amount = 0;  // In the units of api::Resources.
  std::string source;
};

// The terms whose sum is the Spark container's memory request and limit.
std::vector<Term> MemoryTerms(const Conf& conf, api::Role role, Language language);

}  // namespace spark
