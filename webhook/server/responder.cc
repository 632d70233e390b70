#include "webhook/server/responder.h"

#include <fmt/format.h>

#include <utility>

#include "kube/http_library.h"

namespace webhook {
namespace {

// The library reads from and writes to memory, so it never waits and its reply is one write.
class MemoryStream final : public httplib::Stream {
 public:
  MemoryStream(std::string_view input, std::string& output) : input_(input), output_(output) {}

  ssize_t read(char* data, std::size_t size) override {
    size = input_.copy(data, size);
    input_.remove_prefix(size);
    return static_cast<ssize_t>(size);
  }
  ssize_t write(const char* data, std::size_t size) override {
    output_.append(data, size);
    return static_cast<ssize_t>(size);
  }

  [[nodiscard]] bool is_readable() const override { return true; }
  [[nodiscard]] bool wait_readable() const override { return true; }
  [[nodiscard]] bool wait_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  [[nodiscard]] socket_t socket() const override { return INVALID_SOCKET; }
  [[nodiscard]] time_t duration() const override { return 0; }

 private:
  std::string_view input_;
  std::string& output_;
};

}  // namespace

class Responder::Server : public httplib::Server {
 public:
  using httplib::Server::process_request;
};

Responder::Responder(HttpHandler handler) : server_(std::make_unique<Server>()) {
  // Before routing, whose patterns are std::regex.
  server_->set_pre_routing_handler(
      [handler = std::move(handler)](const httplib::Request& request, httplib::Response& response) {
        // Respond() put the body there, and nothing reads it afterwards.
        auto& body = const_cast<std::string&>(request.body);
        HttpResponse answer = handler(request.method, request.path, std::move(body));
        response.status = answer.status;
        response.set_content(std::move(answer.body), answer.content_type);
        return httplib::Server::HandlerResponse::Handled;
      });
  // It would announce the library's limits, which are not the ones in force.
  server_->set_post_routing_handler(
      [](const httplib::Request& /*request*/, httplib::Response& response) {
        response.headers.erase("Keep-Alive");
      });
}

Responder::~Responder() = default;

Responder::Output Responder::Respond(HttpRequest request) const {
  Output output;
  request.line += "\r\n\r\n";
  MemoryStream stream(request.line, output.bytes);
  bool closed = false;
  const bool written =
      server_->process_request(stream, "", 0, "", 0, request.last, closed,
                               [&](httplib::Request& parsed) { parsed.body.swap(request.body); });
  // After an error, the library's headers say that we close.
  output.last = !written || closed || request.last || !output.bytes.starts_with("HTTP/1.1 2");
  return output;
}

Responder::Output Responder::Refuse(const Refusal& refusal) {
  return {.bytes = fmt::format("HTTP/1.1 {} {}\r\nConnection: close\r\nContent-Type: text/plain\r\n"
                               "Content-Length: {}\r\n\r\n{}\n",
                               refusal.status, httplib::status_message(refusal.status),
                               refusal.text.size() + 1, refusal.text),
          .last = true};
}

}  // namespace webhook
