#include "webhook/server/peer.h"

#include <sys/socket.h>

#include <array>
#include <utility>

#include "telemetry/metrics.h"

namespace webhook {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kLargeRequest = std::size_t{256} << 10U;
// Reads in a row before other connections get the thread.
constexpr int kReadsPerTurn = 64;

constexpr Refusal kLate{408, "timeout", "The request did not arrive in time."};
constexpr Refusal kCutShort{400, "malformed", "The request ended before its Content-Length."};
constexpr Refusal kNoMemory{503, "memory", "Too many large requests are under way."};

const telemetry::Counter kRefusals("http_refusals_total",
                                   "Requests and connections refused before any route saw them.");

// Assigning an empty value would keep a string's memory.
template <typename T>
void Forget(T& value) {
  [[maybe_unused]] const T old = std::exchange(value, {});
}

}  // namespace

Peer::Peer(Descriptor descriptor, SSL_CTX* tls, Commons& commons)
    : socket_(std::move(descriptor), tls), commons_(commons) {
  [[maybe_unused]] static const auto kDeclared = kRefusals.With({{"reason", "malformed"}});
}

Peer::~Peer() { Hold(0); }

Stall Peer::Advance() {
  std::array<char, std::size_t{16} << 10U> scratch;  // One TLS record.
  bool answered = false;
  for (int reads = 0; !evicted_;) {
    if (phase_ == Phase::kClosing) return Linger(scratch);
    if (!output_.bytes.empty()) {
      if (const auto stall = Send()) return *stall;
      continue;
    }
    auto request = reader_.Next();
    if (!request) {
      Refuse(request.error());
    } else if (*request) {
      Answer(std::move(**request));
      answered = true;
    } else if (reader_.TakeContinue()) {
      output_ = {.bytes = "HTTP/1.1 100 Continue\r\n\r\n"};
    } else if ((answered || ++reads > kReadsPerTurn) && !socket_.HoldsInput()) {
      return Stall::kUntilReadable;  // After a reply, a read would only find nothing.
    } else if (const auto stall = Receive(scratch)) {
      return *stall;
    }
  }
  return Stall::kClosed;
}

std::optional<Stall> Peer::Receive(std::span<char> scratch) {
  const auto size = socket_.Read(scratch);
  if (!size && size.error() == Stall::kClosed) {
    if (reader_.BetweenRequests()) {
      Close();  // After a failed handshake, the client is to read why.
    } else {
      Refuse(late_ ? kLate : kCutShort);
    }
    return std::nullopt;
  }
  heard_ = Clock::now();
  if (!size) {
    // A finished handshake leaves a connection that an API server may keep for later.
    if (phase_ == Phase::kGreeting && socket_.Established()) Enter(Phase::kIdle);
    return size.error();
  }
  if (phase_ != Phase::kReading) Enter(Phase::kReading);
  if (Hold(reader_.Buffered() + *size)) {
    reader_.Feed({scratch.data(), *size});
  } else {
    Refuse(kNoMemory);
  }
  return std::nullopt;
}

std::optional<Stall> Peer::Send() {
  while (written_ < output_.bytes.size()) {
    const auto size = socket_.Write(std::string_view(output_.bytes).substr(written_));
    if (!size) return size.error();
    written_ += *size;
  }
  written_ = 0;
  if (std::exchange(output_, {}).last) {
    Close();
  } else if (phase_ == Phase::kWriting) {
    Enter(reader_.BetweenRequests() ? Phase::kIdle : Phase::kReading);
  }
  Hold(reader_.Buffered());
  return std::nullopt;
}

void Peer::Close() {
  Forget(reader_);
  socket_.FinishWriting();
  Enter(Phase::kClosing);
}

// Closing with input unread would reset the connection, and the client could lose our reply.
Stall Peer::Linger(std::span<char> scratch) {
  for (int reads = 0; reads < kReadsPerTurn; ++reads) {
    if (const auto size = socket_.ReadRaw(scratch); !size) return size.error();
  }
  return Stall::kUntilReadable;
}

void Peer::Answer(HttpRequest request) {
  answering_ = true;
  request.last = request.last || commons_.draining || late_;
  std::unique_lock large(commons_.large_turn, std::defer_lock);
  if (request.body.size() > kLargeRequest) large.lock();
  output_ = commons_.responder.Respond(std::move(request));
  Enter(Phase::kWriting);
  // A client that does not read its reply must not keep memory past the cap either.
  if (output_.bytes.size() > kLargeRequest && !Hold(output_.bytes.size())) Refuse(kNoMemory);
  served_ = true;
  answering_ = false;
}

void Peer::Refuse(const Refusal& refusal) {
  kRefusals.Add({{"reason", std::string(refusal.reason)}});
  Forget(reader_);
  Hold(0);
  Forget(output_);
  output_ = Responder::Refuse(refusal);
  Enter(Phase::kWriting);
}

bool Peer::Hold(std::size_t bytes) {
  if (bytes <= held_) {
    commons_.memory -= held_ - bytes;
  } else {
    const std::size_t more = bytes - held_;
    const std::size_t limit = commons_.limits.memory / (bytes > kLargeRequest ? 2 : 1);
    // Usual reviews always fit: the cap on connections bounds them.
    if (commons_.memory.fetch_add(more) + more > limit && bytes > kLargestHead) {
      commons_.memory -= more;
      return false;
    }
  }
  held_ = bytes;
  return true;
}

void Peer::Enter(Phase phase) {
  // The times first, so that EnforceDeadline never judges the new phase by the old one's start.
  const auto now = Clock::now();
  heard_ = now;
  phase_since_ = now;
  phase_ = phase;
}

void Peer::EnforceDeadline(Clock::time_point now) {
  if (answering_) return;
  const Limits& limits = commons_.limits;
  const Phase phase = phase_;
  const auto age = now - phase_since_.load();
  if (phase == Phase::kReading && (age > limits.transfer || now - heard_.load() > limits.silence)) {
    // The end of input wakes a worker. It still reads what has come, in case the delay was ours.
    shutdown(descriptor(), late_.exchange(true) && age > 2 * limits.transfer ? SHUT_RDWR : SHUT_RD);
    return;
  }
  const auto limit = phase == Phase::kIdle      ? limits.idle
                     : phase == Phase::kClosing ? limits.silence
                                                : limits.transfer;
  if (age <= limit) return;
  evicted_ = true;
  shutdown(descriptor(), SHUT_RDWR);
}

void Peer::Evict() {
  if (!evicted_.exchange(true)) kRefusals.Add({{"reason", "connections"}});
  shutdown(descriptor(), SHUT_RDWR);
}

bool Peer::Busy(Clock::time_point now) const {
  const Phase phase = phase_;
  if (answering_ || phase == Phase::kReading || phase == Phase::kWriting) return true;
  return !served_ && now - phase_since_.load() < 500ms;
}

std::pair<int, Peer::Clock::time_point> Peer::Worth() const {
  // One that is already on its way out would make no more room.
  const int rank = evicted_ || answering_ ? 2 : (served_ && phase_ != Phase::kClosing ? 1 : 0);
  return {rank, phase_since_};
}

}  // namespace webhook
