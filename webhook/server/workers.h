// The threads that run one port's io_context. There is about one a core, since more would only
// switch more often. A handler may wait for the API server, so more come while all are held up.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <stop_token>
#include <thread>
#include <vector>

namespace boost::asio {
class io_context;
}

namespace webhook {

class Workers {
 public:
  // `io` must have work already.
  void Start(boost::asio::io_context& io, std::size_t cores, std::size_t most);
  // Waits until `io` is out of work.
  void Join();

  // Call on one of the threads, for work that may block.
  void Run(const std::function<void()>& work);

 private:
  void Oversee(boost::asio::io_context& io, std::size_t most, const std::stop_token& stop);

  std::atomic<std::uint32_t> begun_ = 0;  // Calls of Run. It may wrap.
  std::atomic<std::size_t> running_ = 0;
  std::vector<std::jthread> steady_;
  std::jthread overseer_;
};

}  // namespace webhook
