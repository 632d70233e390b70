#include "kube/credentials.h"

#include <algorithm>
#include <utility>

#include "kube/exec_plugin.h"
#include "kube/files.h"

namespace kube {

using namespace std::chrono_literals;

std::expected<Login, std::string> Credentials::Read() const {
  Login login;
  for (const auto& [source, value] :
       {std::pair(&config_.authority, &login.tls.authority),
        std::pair(&config_.certificate, &login.tls.certificate),
        std::pair(&config_.key, &login.tls.key), std::pair(&config_.token, &login.token)}) {
    auto text = source->file.empty() ? source->data : ReadFile(source->file);
    if (!text) return std::unexpected(text.error());
    *value = std::move(*text);
  }
  if (config_.exec && login.token.empty()) {
    if (auto ran = RunExecPlugin(config_, login); !ran) return std::unexpected(ran.error());
  }
  login.token.erase(login.token.find_last_not_of(" \t\r\n") + 1);
  if (std::ranges::any_of(login.token, [](char c) { return c < ' ' || c > '~'; })) {
    return std::unexpected("the token has characters that a header cannot carry");
  }
  return login;
}

Credentials::Result Credentials::Get() {
  const std::scoped_lock lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  const bool usable = login_ && std::chrono::system_clock::now() < login_->expires;
  if (usable && (config_.exec || now - read_at_ < 1min)) return login_;
  auto login = Read();
  // A file may be missing for a moment while it is replaced.
  if (!login && !usable) return std::unexpected(login.error());
  if (login) login_ = std::make_shared<const Login>(std::move(*login));
  read_at_ = now;
  return login_;
}

void Credentials::Forget(const std::shared_ptr<const Login>& refused) {
  const std::scoped_lock lock(mutex_);
  if (login_ == refused) login_ = nullptr;
}

}  // namespace kube
