#include "api/quantity.h"

#include <algorithm>
#include <optional>

#include "api/resources.h"

namespace api {
namespace {

constexpr std::string_view kBinaryPrefixes = "KMGTPE";
constexpr std::string_view kDecimalPrefixes = "kMGTPE";
constexpr std::string_view kFractionPrefixes = "mun";

std::string_view TakeDigits(std::string_view& text) {
  const auto* const end = std::ranges::find_if(text, [](char c) { return c < '0' || c > '9'; });
  const std::string_view digits(text.begin(), end);
  text.remove_prefix(digits.size());
  return digits;
}

// Whether the sign is a minus.
bool TakeSign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  return negative;
}

// A suffix multiplies by `factor` * 10^`exponent`.
struct Suffix {
  std::uint64_t factor = 1;
  std::int64_t exponent = 0;
};

std::optional<Suffix> ParseSuffix(std::string_view text) {
  if (text.empty()) return Suffix{};
  const auto rank = [&](std::string_view prefixes) {
    return static_cast<std::int64_t>(prefixes.find(text.front()) + 1);  // 0 if it is none of them.
  };
  if (text.size() == 1) {
    const std::int64_t thousands = rank(kDecimalPrefixes) - rank(kFractionPrefixes);
    if (thousands == 0) return std::nullopt;
    return Suffix{.exponent = 3 * thousands};
  }
  if (text.substr(1) == "i" && rank(kBinaryPrefixes) > 0) {
    return Suffix{.factor = std::uint64_t{1} << (10 * rank(kBinaryPrefixes))};
  }
  if (text.front() != 'e' && text.front() != 'E') return std::nullopt;
  text.remove_prefix(1);
  const bool negative = TakeSign(text);
  const std::string_view digits = TakeDigits(text);
  if (digits.empty() || !text.empty()) return std::nullopt;
  // Past this, no text is long enough for the exponent's value to matter.
  constexpr std::int64_t kEnough = std::int64_t{1} << 48;
  std::int64_t exponent = 0;
  for (const char digit : digits) exponent = std::min(exponent * 10 + (digit - '0'), kEnough);
  return Suffix{.exponent = negative ? -exponent : exponent};
}

// The ceiling of `whole`.`fraction` times the suffix, by long multiplication.
std::optional<std::int64_t> Magnitude(std::string_view whole, std::string_view fraction,
                                      Suffix suffix) {
  const std::int64_t count = std::ssize(whole) + std::ssize(fraction);
  const std::int64_t point = std::ssize(whole) + suffix.exponent;
  const auto digit = [&](std::int64_t place) -> std::uint64_t {
    if (place < 0 || place >= count) return 0;
    const auto index = static_cast<std::size_t>(place);
    return static_cast<std::uint64_t>(
        (index < whole.size() ? whole[index] : fraction[index - whole.size()]) - '0');
  };

  std::int64_t result = 0;
  for (std::int64_t place = 0; place < point && (place < count || result != 0); ++place) {
    if (__builtin_mul_overflow(result, 10, &result) ||
        __builtin_add_overflow(result, digit(place), &result)) {
      return std::nullopt;
    }
  }
  // The carry stays below the factor, at most 2^60, so the product fits.
  std::uint64_t carry = 0;
  bool inexact = false;
  for (std::int64_t place = count - 1; place >= point && (place >= 0 || carry != 0); --place) {
    const std::uint64_t product = digit(place) * suffix.factor + carry;
    inexact = inexact || product % 10 != 0;
    carry = product / 10;
  }
  if (__builtin_mul_overflow(result, suffix.factor, &result) ||
      __builtin_add_overflow(result, carry + (inexact ? 1 : 0), &result)) {
    return std::nullopt;
  }
  return result;
}

}  // namespace

std::expected<std::int64_t, QuantityError> ParseQuantity(std::string_view text, Scale scale) {
  const bool negative = TakeSign(text);
  const std::string_view whole = TakeDigits(text);
  std::string_view fraction;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    fraction = TakeDigits(text);
  }
  auto suffix = ParseSuffix(text);
  if (!suffix || (whole.empty() && fraction.empty())) {
    return std::unexpected(QuantityError::kSyntax);
  }
  if (scale == Scale::kMilli) suffix->exponent += 3;
  const auto magnitude = Magnitude(whole, fraction, *suffix);
  if (!magnitude) return std::unexpected(QuantityError::kOverflow);
  return negative ? -*magnitude : *magnitude;
}

std::expected<std::int64_t, QuantityError> ParseAmount(std::string_view resource,
                                                       std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return ParseQuantity(text, resource == kCpu ? Scale::kMilli : Scale::kWhole);
}

std::expected<std::int64_t, QuantityError> ParseAmount(std::string_view resource, Json value) {
  if (value.type() == Json::Type::kNumber) return ParseAmount(resource, value.Dump());
  return ParseAmount(resource, value.Text());
}

std::string FormatBytes(std::int64_t bytes) {
  // 10G is also 9765625Ki, which nobody would write.
  const bool binary = bytes % 1024 == 0 && (bytes % (1 << 20) == 0 || bytes % 1'000'000 != 0);
  const std::int64_t base = binary ? 1024 : 1000;
  std::size_t rank = 0;
  for (; bytes != 0 && bytes % base == 0 && rank < kBinaryPrefixes.size(); ++rank) bytes /= base;
  std::string text = std::to_string(bytes);
  if (rank == 0) return text;
  text += (binary ? kBinaryPrefixes : kDecimalPrefixes)[rank - 1];
  if (binary) text += 'i';
  return text;
}

std::string FormatMilli(std::int64_t thousandths) {
  if (thousandths % 1000 == 0) return std::to_string(thousandths / 1000);
  return std::to_string(thousandths) + 'm';
}

}  // namespace api
