// Waiting for another thread.
#pragma once

#include <chrono>
#include <functional>
#include <thread>

// The limit is generous, since it only costs time when a test fails.
inline bool Eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}
