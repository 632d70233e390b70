#include "webhook/server/listener.h"

#include <malloc.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <ranges>
#include <system_error>
#include <utility>

#include "kube/alarm.h"
#include "telemetry/log.h"
#include "telemetry/metrics.h"

namespace webhook {
namespace {

using namespace std::chrono_literals;
using Clock = Peer::Clock;

constexpr int kRetireAfterMilliseconds = 10'000;
constexpr int kAcceptsPerTurn = 64;

const telemetry::Gauge kConnections("http_connections", "Open connections, by port.");

}  // namespace

Listener::Listener(Descriptor socket, Options options)
    : name_(std::move(options.name)),
      tls_(std::move(options.tls)),
      commons_(std::move(options.handler), options.limits),
      socket_(std::move(socket)),
      epoll_(epoll_create1(EPOLL_CLOEXEC)),
      stop_signal_(eventfd(0, EFD_CLOEXEC)) {
  if (!Arm(EPOLL_CTL_ADD, stop_signal_.get(), EPOLLIN, nullptr) ||
      !Arm(EPOLL_CTL_ADD, socket_.get(), EPOLLIN | EPOLLONESHOT, this)) {
    throw std::system_error(errno, std::generic_category(), "cannot watch the port");
  }
  AddWorker();
  sweeper_ = std::jthread([this](const std::stop_token& stop) { Sweep(stop); });
}

Listener::~Listener() {
  Drain();
  accepting_ = false;
  Accept();  // Those in the backlog think that they are connected.
  shutdown(socket_.get(), SHUT_RDWR);
  const auto deadline = Clock::now() + 5s;
  while (Busy() && Clock::now() < deadline) std::this_thread::sleep_for(10ms);

  sweeper_ = {};
  Threads workers;
  {
    const std::scoped_lock lock(workers_mutex_);
    stopping_ = true;
    workers.splice(workers.end(), workers_);
  }
  eventfd_write(stop_signal_.get(), 1);
}

bool Listener::Arm(int operation, int descriptor, unsigned events, void* owner) const {
  epoll_event event{.events = events, .data = {.ptr = owner}};
  return epoll_ctl(epoll_.get(), operation, descriptor, &event) == 0;
}

void Listener::AddWorker() {
  const std::scoped_lock lock(workers_mutex_);
  if (stopping_ || workers_.size() >= commons_.limits.threads) return;
  const auto place = workers_.emplace(workers_.end());
  ++idle_;
  try {
    *place = std::jthread([this, place] { Work(place); });
  } catch (const std::system_error& error) {
    telemetry::Warn("Could not start a thread", {{"error", error.what()}});
    --idle_;
    workers_.erase(place);
  }
}

void Listener::Work(Threads::iterator self) {
  while (true) {
    epoll_event event{};
    const int count = epoll_wait(epoll_.get(), &event, 1, kRetireAfterMilliseconds);
    if (count == 0 && Retire(self)) return;
    if (count != 1) continue;
    if (event.data.ptr == nullptr) return;
    if (--idle_ == 0) AddWorker();
    if (event.data.ptr == this) {
      Accept();
      if (accepting_) Arm(EPOLL_CTL_MOD, socket_.get(), EPOLLIN | EPOLLONESHOT, this);
    } else {
      Serve(*static_cast<Peer*>(event.data.ptr));
    }
    ++idle_;
  }
}

bool Listener::Retire(Threads::iterator self) {
  const std::scoped_lock lock(workers_mutex_);
  // Two stay, so that a lone request starts no thread.
  int idle = idle_;
  if (stopping_ || idle <= 2 || !idle_.compare_exchange_strong(idle, idle - 1)) return false;
  retired_.splice(retired_.end(), workers_, self);
  return true;
}

void Listener::Accept() {
  for (int i = 0; i < kAcceptsPerTurn; ++i) {
    Descriptor accepted(accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (accepted.get() < 0) {
      // Out of descriptors, the port stays readable, and we would spin.
      if (errno == EMFILE || errno == ENFILE) std::this_thread::sleep_for(10ms);
      return;
    }
    auto made = std::make_unique<Peer>(std::move(accepted), tls_.get(), commons_);
    Peer* peer = made.get();
    const std::scoped_lock lock(peers_mutex_);
    if (peers_.size() >= commons_.limits.connections) {
      // Turning newcomers away would let idle clients lock the API server out.
      const auto least = std::ranges::min_element(
          peers_, {}, [](const auto& entry) { return entry.second->Worth(); });
      least->second->Evict();
    }
    peers_.emplace(peer, std::move(made));
    if (!Arm(EPOLL_CTL_ADD, peer->descriptor(), EPOLLIN | EPOLLONESHOT, peer)) peers_.erase(peer);
  }
}

void Listener::Serve(Peer& peer) {
  {
    // EPOLLONESHOT already gives the peer to one thread. The lock orders their memory.
    const std::scoped_lock lock(peer.turn);
    const Stall stall = peer.Advance();
    const unsigned events = stall == Stall::kUntilWritable ? EPOLLOUT : EPOLLIN;
    if (stall != Stall::kClosed &&
        Arm(EPOLL_CTL_MOD, peer.descriptor(), events | EPOLLONESHOT, &peer)) {
      return;
    }
  }
  std::unique_lock lock(peers_mutex_);
  const auto closed = peers_.extract(&peer);
  lock.unlock();
}

void Listener::Sweep(const std::stop_token& stop) {
  kube::Alarm alarm;
  while (!stop.stop_requested()) {
    {
      const std::scoped_lock lock(peers_mutex_);
      const auto now = Clock::now();
      for (const auto& peer : peers_ | std::views::values) peer->EnforceDeadline(now);
      kConnections.Set({{"port", name_}}, static_cast<double>(peers_.size()));
    }
    Threads retired;
    {
      const std::scoped_lock lock(workers_mutex_);
      retired.swap(retired_);
    }
    // A burst is over: give its memory back.
    if (!std::exchange(retired, {}).empty()) malloc_trim(0);
    alarm.Sleep(250ms, stop);
  }
}

bool Listener::Busy() {
  const std::scoped_lock lock(peers_mutex_);
  return std::ranges::any_of(peers_ | std::views::values,
                             [now = Clock::now()](const auto& peer) { return peer->Busy(now); });
}

}  // namespace webhook
