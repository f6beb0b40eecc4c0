// Runs programs as a user would.
#pragma once

#include <gtest/gtest.h>
#include <sys/types.h>

#include <string>
#include <vector>

#include "absl/base/config.h"
#include "tests/support/files.h"

namespace lode::test {

#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

using Arguments = std::vector<std::string>;

struct Outcome {
  int status;  // Or 128 plus the signal.
  std::string out;
  std::string err;

  std::vector<std::string> lines() const;  // Of `out`.
};

// A child whose standard input and output are pipes.
class Process {
 public:
  explicit Process(const Arguments& command);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  // A pipe holds 64 kB; larger inputs go in a file.
  void Send(const std::string& text);
  // Without its newline. Gives up, with what it has, if the child is silent for a minute.
  std::string ReadLine();
  void Signal(int signal) const;
  // Ends the input, and waits.
  Outcome Finish();

 private:
  bool ReadMore(int timeout_ms);

  TempFolder folder_;
  pid_t pid_ = -1;
  int input_ = -1;
  int output_ = -1;
  std::string unread_;
};

// Runs the `lode` program to its end.
Outcome Lode(Arguments arguments, const std::string& input = "");

// Whether it exited with `status`, having written `text` to either stream.
testing::AssertionResult Ended(const Outcome& outcome, int status, const std::string& text = "");

// Whether the plug-in that the tests use, emulated or real, has a GPU.
bool HasGpu();

}  // namespace lode::test
