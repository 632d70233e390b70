// What a long-running replica needs from the operating system.
#pragma once

#include <chrono>
#include <cstddef>
#include <string>

namespace cli {

// Call before any thread starts. Afterwards SIGTERM and SIGINT arrive only through AwaitSignal.
void PrepareProcess();
// Returns whether one came within `limit`.
bool AwaitSignal(std::chrono::milliseconds limit);

std::size_t DescriptorLimit();
std::string HostName();

// Names the place of whoever listens on this address and port: one boot of one machine, and one
// network namespace. No two processes can listen there at once, so whoever had the place before us
// has stopped. Empty if the place cannot be told.
std::string Seat(const std::string& address, int port);

}  // namespace cli
