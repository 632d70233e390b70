// What a handler sees of HTTP.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace webhook {

struct HttpResponse {
  int status = 200;
  std::string body;
  const char* content_type = "text/plain; charset=utf-8";
};

// `path` has no query. Called on many threads at once, and may block.
using HttpHandler =
    std::function<HttpResponse(std::string_view method, std::string_view path, std::string body)>;

}  // namespace webhook
