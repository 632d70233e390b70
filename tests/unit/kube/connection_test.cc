// The real client over real TLS, against a server of the test's own on loopback.
#include <arpa/inet.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <mutex>

#include "eventually.h"
#include "kube/connect.h"
#include "kube/transport.h"
#include "webhook/server/tls.h"

namespace kube {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

const api::Time kNow = std::chrono::floor<api::Duration>(std::chrono::system_clock::now());

std::string Response(int status) {
  return fmt::format("HTTP/1.1 {} X\r\nContent-Length: 2\r\n\r\n{{}}", status);
}

class ConnectionTest : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directory(folder_);
    Write("ca.crt", ToPem(authority_.chain));
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    ASSERT_EQ(bind(socket_, reinterpret_cast<sockaddr*>(&address), size), 0);
    ASSERT_EQ(listen(socket_, 16), 0);
    getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size);
    port_ = ntohs(address.sin_port);
  }
  void TearDown() override {
    server_ = {};
    close(socket_);
    std::filesystem::remove_all(folder_);
  }

  std::string Write(const std::string& name, const std::string& text) {
    std::ofstream(folder_ / name) << text;
    return folder_ / name;
  }

  // `reply` gets the first record of each request. An empty answer is silence; "close" closes.
  void Serve(const certs::Names& names, std::function<std::string(std::string_view)> reply) {
    auto pair = std::make_shared<certs::KeyPair>(certs::Issue(authority_, names, kNow).value());
    tls_ = webhook::MakeTlsContext([pair] { return pair; }, "").value();
    server_ = std::jthread([this, reply = std::move(reply)](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        pollfd port{.fd = socket_, .events = POLLIN};
        if (poll(&port, 1, 5) != 1) continue;
        const int peer = accept4(socket_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
        Converse(peer, reply, stop);
        close(peer);
      }
    });
  }

  void Converse(int peer, const std::function<std::string(std::string_view)>& reply,
                const std::stop_token& stop) {
    std::array<char, 16384> data{};
    const std::unique_ptr<SSL, decltype(&SSL_free)> session(SSL_new(tls_.get()), SSL_free);
    SSL_set_fd(session.get(), peer);
    SSL_set_accept_state(session.get());
    while (!stop.stop_requested()) {
      std::size_t size = 0;
      if (SSL_read_ex(session.get(), data.data(), data.size(), &size) != 1) {
        if (SSL_get_error(session.get(), 0) != SSL_ERROR_WANT_READ) break;
        std::this_thread::sleep_for(1ms);
      }
      const std::string_view text(data.data(), size);
      if (!text.contains(" HTTP/1.1")) continue;
      ++requests_;
      const std::string answer = reply(text);
      if (answer == "close") {
        SSL_shutdown(session.get());
        shutdown(peer, SHUT_WR);
        // Unread input would turn the close into a reset.
        while (!stop.stop_requested()) {
          const ssize_t read = recv(peer, data.data(), data.size(), 0);
          if (read == 0 || (read < 0 && errno != EAGAIN)) break;
        }
        break;
      }
      if (answer.empty()) continue;
      EXPECT_EQ(SSL_write_ex(session.get(), answer.data(), answer.size(), &size), 1);
    }
    ERR_clear_error();
  }

  std::expected<Cluster, std::string> Login(std::string_view user, std::string_view cluster = "") {
    const std::string text = fmt::format(
        "contexts: [{{name: x, context: {{cluster: c, user: u}}}}]\n"
        "clusters: [{{name: c, cluster: {{server: 'https://127.0.0.1:{}/prefix', "
        "certificate-authority: ca.crt, {}}}}}]\nusers: [{{name: u, user: {{{}}}}}]",
        port_, cluster, user);
    return Connect({.kubeconfig = Write("config", text), .context = "x"});
  }

  const std::filesystem::path folder_ = testing::TempDir() + "kube-" + RandomHex(8);
  const certs::KeyPair authority_ = certs::MakeAuthority(kNow);
  const int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  int port_ = 0;
  std::shared_ptr<SSL_CTX> tls_;
  std::atomic<int> requests_ = 0;
  std::jthread server_;
};

TEST_F(ConnectionTest, TrustsTheGivenAuthorityAloneAndFollowsItsRotation) {
  Serve({"127.0.0.1"}, [](auto) { return Response(200); });
  // OpenSSL takes this for the system's authorities.
  setenv("SSL_CERT_FILE", Write("system.crt", ToPem(authority_.chain)).c_str(), 1);
  Write("ca.crt", ToPem(certs::MakeAuthority(kNow).chain));
  const auto cluster = Login("token: t").value();
  const Reply refused = cluster.client->Get("/x");
  unsetenv("SSL_CERT_FILE");
  ASSERT_FALSE(refused);
  EXPECT_THAT(refused.error().message, HasSubstr("not trusted"));
  EXPECT_EQ(requests_, 0);

  Write("ca.crt", ToPem(authority_.chain));
  EXPECT_TRUE(cluster.client->Get("/x"));
  Write("ca.crt", "");
  EXPECT_THAT(Login("").error(), HasSubstr("no PEM certificate"));
}

TEST_F(ConnectionTest, ChecksTheServersName) {
  Serve({"api.test"}, [](auto) { return Response(200); });
  EXPECT_EQ(Login("")->client->Get("/x").error().reason, kUnverified);
  EXPECT_EQ(Login("", "tls-server-name: other.test")->client->Get("/x").error().reason,
            kUnverified);
  EXPECT_TRUE(Login("", "tls-server-name: api.test")->client->Get("/x"));
}

TEST_F(ConnectionTest, ReadsTheTokenAgainAfterA401) {
  Serve({"127.0.0.1"}, [](std::string_view head) {
    EXPECT_THAT(head, testing::StartsWith("POST /prefix/a%2Fb?"));
    return Response(head.contains("Bearer new\r\n") ? 200 : 401);
  });
  Write("token", "old\n");
  const auto cluster = Login("tokenFile: token").value();
  EXPECT_EQ(cluster.client->Create("/a%2Fb", "{}").error().status, 401);
  Write("token", "new\n");
  EXPECT_TRUE(cluster.client->Create("/a%2Fb", "{}"));
  EXPECT_EQ(requests_, 3);
}

TEST_F(ConnectionTest, RunsAnExecPluginAgainWhenItsTokenExpires) {
  Serve({"127.0.0.1"}, [](auto head) { return Response(head.contains("Bearer t\r") ? 200 : 401); });
  const std::string script = Write("plugin", R"(echo "$KUBERNETES_EXEC_INFO" >>"$0.calls"
echo '{"status":{"token":"t","expirationTimestamp":"'$YEAR'-01-01T00:00:00Z"}}')");
  for (const auto& [year, runs] : {std::pair(9999, 1), std::pair(2001, 3)}) {
    Write("plugin.calls", "");
    const auto cluster = Login(fmt::format(
        "exec: {{apiVersion: v, command: sh, args: ['{}'], env: [{{name: YEAR, value: {}}}]}}",
        script, year));
    ASSERT_TRUE(cluster) << cluster.error();
    EXPECT_TRUE(cluster->client->Get("/x") && cluster->client->Get("/x"));
    std::ifstream calls(script + ".calls");
    int count = 0;
    for (std::string line; std::getline(calls, line); ++count) {
      EXPECT_THAT(line, HasSubstr(R"("kind":"ExecCredential")"));
    }
    EXPECT_EQ(count, runs);
  }
  EXPECT_THAT(Login("exec: {apiVersion: v, command: 'false'}").error(), HasSubstr("exited with 1"));
  EXPECT_THAT(Login("exec: {apiVersion: v, command: ./absent, installHint: Get it}").error(),
              HasSubstr("Get it"));
}

TEST_F(ConnectionTest, AWriteIsNotRepeatedWhenTheServerClosesOnIt) {
  Serve({"127.0.0.1"}, [](auto) { return "close"; });
  // So large that the close arrives while it is being written, which makes cpp-httplib send again.
  const Reply reply = Login("")->client->Create("/x", std::string(32 << 20, ' '));
  ASSERT_FALSE(reply);
  EXPECT_TRUE(reply.error().Uncertain());
  EXPECT_EQ(requests_, 1);
}

TEST_F(ConnectionTest, AGuardIsAskedAgainOnceConnected) {
  Serve({"127.0.0.1"}, [](auto) { return Response(200); });
  int asked = 0;
  EXPECT_EQ(
      Login("")->client->Guarded([&] { return ++asked == 1; })->Create("/x", "{}").error().reason,
      kNotAllowed);
  EXPECT_EQ(requests_, 0);
}

TEST_F(ConnectionTest, ASilentServerHoldsNeitherAnImpatientCallNorAStoppedWatch) {
  Serve({"127.0.0.1"}, [](auto) { return ""; });
  const auto cluster = Login("").value();
  std::jthread watch([&](const std::stop_token& stop) {
    EXPECT_TRUE(cluster.client->Stream("/x", nullptr, stop));
  });
  ASSERT_TRUE(Eventually([&] { return requests_ == 1; }));
  watch = {};
  EXPECT_EQ(cluster.client->Impatient(50ms)->Get("/x").error().status, 0);
}

}  // namespace
}  // namespace kube
