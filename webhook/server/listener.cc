#include "webhook/server/listener.h"

#include <malloc.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <ranges>
#include <system_error>
#include <utility>

#include "kube/alarm.h"
#include "telemetry/metrics.h"

namespace webhook {
namespace {

using namespace std::chrono_literals;
using Clock = Peer::Clock;

constexpr std::size_t kBurstOfConnections = 32;
constexpr int kAcceptsPerTurn = 64;

const telemetry::Gauge kConnections("http_connections", "Open connections, by port.");

std::size_t Cores() {
  cpu_set_t allowed{};
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return 1;
  return static_cast<std::size_t>(CPU_COUNT(&allowed));
}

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
  crew_.emplace(Crew::Options{.awake = std::min(Cores(), commons_.limits.cores),
                              .most = commons_.limits.threads,
                              .wait = [this] { return AwaitEvent(); },
                              .work = [this](void* owner) { Handle(owner); }});
  sweeper_ = std::jthread([this](const std::stop_token& stop) { Sweep(stop); });
}

Listener::~Listener() {
  Drain();
  accepting_ = false;
  Accept();  // Those in the backlog think that they are connected.
  shutdown(socket_.get(), SHUT_RDWR);
  const auto deadline = Clock::now() + 5s;
  while (Busy() && Clock::now() < deadline) std::this_thread::sleep_for(10ms);

  eventfd_write(stop_signal_.get(), 1);
}

bool Listener::Arm(int operation, int descriptor, unsigned events, void* owner) const {
  epoll_event event{.events = events, .data = {.ptr = owner}};
  return epoll_ctl(epoll_.get(), operation, descriptor, &event) == 0;
}

void* Listener::AwaitEvent() const {
  epoll_event event{};
  while (epoll_wait(epoll_.get(), &event, 1, -1) < 0 && errno == EINTR) {
  }
  return event.data.ptr;
}

void Listener::Handle(void* owner) {
  if (owner != this) return Serve(*static_cast<Peer*>(owner));
  Accept();
  if (accepting_) Arm(EPOLL_CTL_MOD, socket_.get(), EPOLLIN | EPOLLONESHOT, this);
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
  std::size_t peak = 0;
  while (!stop.stop_requested()) {
    std::unique_lock lock(peers_mutex_);
    const auto now = Clock::now();
    for (const auto& peer : peers_ | std::views::values) peer->EnforceDeadline(now);
    const std::size_t open = peers_.size();
    lock.unlock();

    kConnections.Set({{"port", name_}}, static_cast<double>(open));
    peak = std::max(peak, open);
    if (peak > 2 * open + kBurstOfConnections) {
      malloc_trim(0);  // A burst is over: give its memory back.
      peak = open;
    }
    alarm.Sleep(250ms, stop);
  }
}

bool Listener::Busy() {
  const std::scoped_lock lock(peers_mutex_);
  return std::ranges::any_of(peers_ | std::views::values,
                             [now = Clock::now()](const auto& peer) { return peer->Busy(now); });
}

}  // namespace webhook
