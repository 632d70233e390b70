// Making and judging certificates. No I/O, and the caller gives the time.
#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "api/time.h"
#include "kube/openssl.h"

namespace certs {

using Certificate = kube::X509Ptr;
using Bundle = std::vector<Certificate>;
using Names = std::set<std::string>;  // Host names and IP addresses.

inline constexpr std::chrono::days kAuthorityLife{3650};
inline constexpr std::chrono::days kServingLife{90};

struct KeyPair {
  Bundle chain;  // Never empty. The first belongs to the key.
  kube::KeyPtr key;

  [[nodiscard]] const Certificate& Leaf() const { return chain.front(); }
};

// Empty unless the key belongs to one of the certificates. Those before it are left out.
std::optional<KeyPair> ReadKeyPair(std::string_view certificates, std::string_view key);

// Both are valid from an hour before `now`, since clocks disagree.
KeyPair MakeAuthority(api::Time now, api::Duration life = kAuthorityLife);
// Empty if the authority's key cannot sign.
std::optional<KeyPair> Issue(const KeyPair& authority, const Names& names, api::Time now,
                             api::Duration life = kServingLife);

api::Time NotAfter(const Certificate& certificate);
// When a third of its life is left.
api::Time RenewalTime(const Certificate& certificate);
Names NamesOf(const Certificate& certificate);
// Whether a certificate can carry it.
bool IsValidName(const std::string& name);

bool Same(const Certificate& a, const Certificate& b);
bool Contains(const Bundle& bundle, const Certificate& certificate);

// Why a client that trusts `bundle` and calls `host` would refuse `chain`; empty if it would not.
// An empty `host` is not checked.
std::string WhyUntrusted(const Bundle& chain, const Bundle& bundle, const std::string& host,
                         api::Time now);

}  // namespace certs
