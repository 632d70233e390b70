#include "webhook/server/workers.h"

#include <sched.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <chrono>
#include <future>
#include <system_error>

namespace webhook {
namespace {

using namespace std::chrono_literals;

constexpr auto kPatience = 3ms;
constexpr auto kExtraThreadLife = 1s;

std::size_t Cores() {
  cpu_set_t allowed{};
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return 1;
  return static_cast<std::size_t>(CPU_COUNT(&allowed));
}

}  // namespace

void Workers::Start(boost::asio::io_context& io, std::size_t cores, std::size_t most) {
  const std::size_t count = std::min({Cores(), cores, most});
  while (steady_.size() < count) steady_.emplace_back([&io] { io.run(); });
  overseer_ =
      std::jthread([this, &io, most](const std::stop_token& stop) { Oversee(io, most, stop); });
}

void Workers::Join() {
  for (std::jthread& thread : steady_) thread.join();
  overseer_.request_stop();
  Run([] {});  // Wakes it.
  overseer_.join();
}

void Workers::Run(const std::function<void()>& work) {
  ++running_;
  ++begun_;
  begun_.notify_one();
  work();
  --running_;
}

void Workers::Oversee(boost::asio::io_context& io, std::size_t most, const std::stop_token& stop) {
  std::vector<std::future<void>> extra;  // Destroying one waits for its thread.
  for (std::uint32_t seen = begun_; !stop.stop_requested(); seen = begun_) {
    std::this_thread::sleep_for(kPatience);
    std::erase_if(
        extra, [](const auto& thread) { return thread.wait_for(0s) == std::future_status::ready; });
    if (running_ == 0) begun_.wait(seen);
    const std::size_t threads = steady_.size() + extra.size();
    if (begun_ != seen || running_ < threads) continue;
    // More work that blocks probably waits, so double.
    try {
      for (std::size_t count = threads; count < std::min(2 * threads, most); ++count) {
        extra.push_back(std::async(std::launch::async, [&io] { io.run_for(kExtraThreadLife); }));
      }
    } catch (const std::system_error&) {
      continue;  // The system has no thread to spare now.
    }
  }
}

}  // namespace webhook
