// How a webhook configuration tells the API server to reach and trust us. No I/O.
#pragma once

#include <string>
#include <vector>

#include "api/json.h"
#include "certs/x509.h"

namespace certs {

struct Hook {
  std::string name;
  std::string host;    // The name that our certificate must have.
  std::string origin;  // Of a hook that is called by URL, such as "https://127.0.0.1:10250".
  std::string path;
  Bundle bundle;
};

struct Registration {
  std::string version;
  std::vector<Hook> hooks;
};

Registration DecodeRegistration(api::Json configuration);

// `present` with all of `needed`, without what has expired, and with at most `spare` others: those
// that were added last.
Bundle MergeBundle(const Bundle& present, const Bundle& needed, std::size_t spare, api::Time now);

// A JSON patch, guarded by the version, that gives the hooks the paths and bundles in `wanted`.
// Empty if they have them.
std::string MakePatch(const Registration& present, const Registration& wanted);

}  // namespace certs
