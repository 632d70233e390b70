// Kubernetes quantities: the two scales agree, signs mirror, and what is printed reads back.
#include "api/quantity.h"

#include "require.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using api::ParseQuantity;
  using api::QuantityError;
  using api::Scale;
  using fuzz::Require;
  const std::string_view text = fuzz::AsText(data, size);
  const auto whole = ParseQuantity(text, Scale::kWhole);
  const auto milli = ParseQuantity(text, Scale::kMilli);
  if (!whole) {
    Require(milli == whole);
    return 0;
  }
  Require(ParseQuantity(api::FormatBytes(*whole), Scale::kWhole) == whole);
  if (!text.starts_with('-') && !text.starts_with('+')) {
    Require(*whole >= 0 && ParseQuantity("-" + std::string(text), Scale::kWhole) == -*whole);
  }
  if (!milli) {
    Require(milli.error() == QuantityError::kOverflow && std::abs(*whole) > INT64_MAX / 1000);
    return 0;
  }
  Require(ParseQuantity(api::FormatMilli(*milli), Scale::kMilli) == milli);
  Require(std::abs(*whole) == std::abs(*milli) / 1000 + (*milli % 1000 != 0 ? 1 : 0));
  return 0;
}
