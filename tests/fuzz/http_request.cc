// Bytes from a client: how they are cut into pieces must not change what we make of them.
#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "webhook/server/framing.h"

namespace {

void Require(bool invariant) {
  if (!invariant) std::abort();
}

struct Reading {
  std::vector<webhook::HttpRequest> requests;
  int refusal = 0;

  bool operator==(const Reading&) const = default;
};

Reading Read(std::string_view bytes, std::size_t step) {
  Reading reading;
  webhook::RequestReader reader;
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    reader.Feed(bytes.substr(at, step));
    auto next = reader.Next();
    for (; next && *next; next = reader.Next()) reading.requests.push_back(**next);
    if (!next) {
      reading.refusal = next.error().status;
      break;
    }
    Require(reader.Buffered() <= webhook::kLargestBody);
  }
  return reading;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const Reading whole = Read(bytes, size);
  Require(Read(bytes, 1) == whole && Read(bytes, 7) == whole);
  Require(whole.refusal == 0 || whole.refusal / 100 == 4);

  for (const webhook::HttpRequest& request : whole.requests) {
    Require(request.path.find_first_of("\r\n?") == std::string::npos);
    Require(bytes.contains(request.method + ' ' + request.path) && bytes.contains(request.body));
  }
  return 0;
}
