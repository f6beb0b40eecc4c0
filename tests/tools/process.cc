#include "tests/tools/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "framework/device/backend.h"

namespace lode::test {

std::vector<std::string> Outcome::lines() const {
  std::vector<std::string> lines;
  std::istringstream text(out);
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

Process::Process(const Arguments& command) {
  std::signal(SIGPIPE, SIG_IGN);  // The child may end without reading its input.
  int input[2];
  int output[2];
  if (pipe2(input, O_CLOEXEC) != 0 || pipe2(output, O_CLOEXEC) != 0) {
    throw std::runtime_error("cannot make a pipe");
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, (folder_ / "err").c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  std::vector<char*> argv(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) argv[i] = const_cast<char*>(command[i].c_str());
  const int error = posix_spawnp(&pid_, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(input[0]);
  close(output[1]);
  input_ = input[1];
  output_ = output[0];
  if (error != 0) throw std::runtime_error("cannot start " + command[0]);
}

Process::~Process() {
  if (input_ >= 0) Finish();
}

void Process::Send(const std::string& text) {
  const ssize_t written = write(input_, text.data(), text.size());
  EXPECT_TRUE(written == std::ssize(text) || errno == EPIPE);
}

std::string Process::ReadLine() {
  while (unread_.find('\n') == std::string::npos && ReadMore(/*timeout_ms=*/60'000)) {
  }
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  return line;
}

void Process::Signal(int signal) const { kill(pid_, signal); }

Outcome Process::Finish() {
  close(std::exchange(input_, -1));
  while (ReadMore(/*timeout_ms=*/-1)) {
  }
  close(output_);
  int status = 0;
  waitpid(pid_, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), unread_,
          ReadWholeFile(folder_ / "err")};
}

bool Process::ReadMore(int timeout_ms) {
  pollfd ready = {output_, POLLIN};
  char chunk[4096];
  const ssize_t count = poll(&ready, 1, timeout_ms) == 1 ? read(output_, chunk, sizeof chunk) : 0;
  if (count > 0) unread_.append(chunk, count);
  return count > 0;
}

Outcome Lode(Arguments arguments, const std::string& input) {
  arguments.insert(arguments.begin(), LODE_CLI);
  Process process(arguments);
  process.Send(input);
  return process.Finish();
}

testing::AssertionResult Ended(const Outcome& outcome, int status, const std::string& text) {
  const std::string said = outcome.out + outcome.err;
  if (outcome.status == status && said.find(text) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "expected status " << status << " and '" << text
                                     << "', but got status " << outcome.status << " and\n"
                                     << said;
}

bool HasGpu() { return GpuBackend(0).ok(); }

}  // namespace lode::test
