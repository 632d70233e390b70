#include "kube/exec_plugin.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <nlohmann/json.hpp>
#include <system_error>
#include <thread>
#include <vector>

#include "api/time.h"
#include "kube/encoding.h"

namespace kube {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::size_t kLargestOutput = std::size_t{1} << 20U;

std::string Request(const Config& config, const Login& login, bool interactive) {
  nlohmann::ordered_json request = {{"apiVersion", config.exec->api_version},
                                    {"kind", "ExecCredential"},
                                    {"spec", {{"interactive", interactive}}}};
  if (config.exec->wants_cluster) {
    request["spec"]["cluster"] = {
        {"server", config.server.Origin() + config.server.path},
        {"tls-server-name", config.tls_server_name},
        {"certificate-authority-data", EncodeBase64(login.tls.authority)}};
  }
  return request.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::vector<std::string> Environment(api::StringMap variables) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  std::vector<std::string> entries;
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Returns an errno value.
int Spawn(std::vector<std::string> args, std::vector<std::string> environment, bool interactive,
          int output, pid_t& child) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  if (!interactive) posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDONLY, 0);
  // The child must not inherit the signals that we block or ignore.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  const int error = posix_spawnp(&child, args.front().c_str(), &files, &attributes,
                                 Pointers(args).data(), Pointers(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

std::expected<std::string, std::string> Collect(pid_t child, int pipe, Clock::time_point deadline) {
  std::string output;
  std::array<char, 4096> block{};
  while (Clock::now() < deadline && output.size() <= kLargestOutput) {
    pollfd wanted{.fd = pipe, .events = POLLIN};
    if (poll(&wanted, 1, 100) <= 0) continue;
    const ssize_t size = read(pipe, block.data(), block.size());
    if (size <= 0) break;
    output.append(block.data(), static_cast<std::size_t>(size));
  }
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (Clock::now() >= deadline || output.size() > kLargestOutput) {
      kill(child, SIGKILL);
      waitpid(child, &status, 0);
      return std::unexpected("took too long or printed too much");
    }
    std::this_thread::sleep_for(2ms);
  }
  if (!WIFEXITED(status)) return std::unexpected("was ended by a signal");
  if (status != 0) return std::unexpected(fmt::format("exited with {}", WEXITSTATUS(status)));
  return output;
}

std::expected<std::string, std::string> Run(const Config& config, const Login& login) {
  const ExecPlugin& plugin = *config.exec;
  const bool interactive = plugin.may_prompt && isatty(STDIN_FILENO) == 1;
  std::vector<std::string> args = plugin.args;
  args.insert(args.begin(), plugin.command);
  api::StringMap variables = plugin.env;
  variables["KUBERNETES_EXEC_INFO"] = Request(config, login, interactive);

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return std::unexpected("could not be given a pipe");
  pid_t child = 0;
  const int error = Spawn(args, Environment(variables), interactive, ends[1], child);
  close(ends[1]);
  auto output = error == 0 ? Collect(child, ends[0], Clock::now() + (interactive ? 10min : 1min))
                           : std::unexpected(fmt::format("could not start: {}. {}",
                                                         std::generic_category().message(error),
                                                         plugin.install_hint));
  close(ends[0]);
  return output;
}

}  // namespace

std::expected<void, std::string> RunExecPlugin(const Config& config, Login& login) {
  const auto failure = [&](std::string_view what) {
    return std::unexpected(
        fmt::format("the kubeconfig's exec command {} {}", api::Quote(config.exec->command), what));
  };
  auto output = Run(config, login);
  if (!output) return failure(output.error());
  const auto document = api::JsonDocument::Parse(std::move(*output));
  if (!document) return failure("did not print JSON");
  const api::Json status = document->Root()["status"];
  login.token = status["token"].Text();
  if (!status["clientCertificateData"].Text().empty()) {
    login.tls.certificate = status["clientCertificateData"].Text();
    login.tls.key = status["clientKeyData"].Text();
  } else if (login.token.empty()) {
    return failure("printed neither a token nor a certificate");
  }
  // The clock cannot hold every date that a plugin may print for "never".
  if (const auto expires = api::ParseTime(status["expirationTimestamp"].Text())) {
    const auto now = std::chrono::floor<api::Duration>(std::chrono::system_clock::now());
    login.expires = std::clamp<api::Time>(*expires, now, now + std::chrono::years(1));
  }
  return {};
}

}  // namespace kube
