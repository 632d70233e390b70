// cpp-httplib, with the settings that every unit must share. It is slow to compile: include it
// only from source files, and from few.
#pragma once

#define CPPHTTPLIB_OPENSSL_SUPPORT
// Else a body of 1 kB or more waits for "100 Continue".
#define CPPHTTPLIB_EXPECT_100_THRESHOLD 0

#include <httplib.h>  // IWYU pragma: export
