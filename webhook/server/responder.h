// Turns a whole request into the bytes of its response, through cpp-httplib.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "webhook/server/framing.h"

namespace webhook {

struct HttpResponse {
  int status = 200;
  std::string body;
  const char* content_type = "text/plain; charset=utf-8";
};

// `path` is decoded, and has no query. Called on many threads at once.
using HttpHandler =
    std::function<HttpResponse(std::string_view method, std::string_view path, std::string body)>;

class Responder {
 public:
  struct Output {
    std::string bytes;
    bool last = false;  // They say that the connection closes.
  };

  explicit Responder(HttpHandler handler);
  ~Responder();

  // Any thread may call.
  [[nodiscard]] Output Respond(HttpRequest request) const;
  static Output Refuse(const Refusal& refusal);

 private:
  class Server;
  std::unique_ptr<Server> server_;
};

}  // namespace webhook
