#include "support/process.h"

#include "support/error.h"
#include "support/file_descriptor.h"
#include "support/interruptions.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <csignal>

namespace npuvae {
namespace {

/// A file in memory. Unlike a pipe it never fills, and no other thread's fork can hold it up.
class CapturedOutput {
public:
  int descriptor() const { return file_.number(); }

  std::string text() const {
    constexpr size_t kMostBytes = 4096;
    std::string text(kMostBytes, '\0');
    text.resize(std::max<ssize_t>(0, pread(descriptor(), text.data(), text.size(), 0)));
    return text.substr(0, text.find_last_not_of('\n') + 1);
  }

private:
  FileDescriptor file_{memfd_create("npuvae-output", MFD_CLOEXEC)};
};

/// Ends in a null pointer.
std::vector<char *> argumentVector(std::vector<std::string> &command) {
  std::vector<char *> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string &word) { return word.data(); });
  return words;
}

pid_t spawn(std::vector<std::string> &command, const CapturedOutput &output) {
  const std::vector<char *> words = argumentVector(command);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  int failure = 0;
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    if (failure == 0)
      failure = posix_spawn_file_actions_adddup2(&files, output.descriptor(), stream);
  if (failure == 0)
    failure = posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  if (failure == 0)
    failure = posix_spawn(&child, words[0], &files, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (failure != 0)
    throw Error("cannot start {}: {}", command[0], std::generic_category().message(failure));
  return child;
}

} // namespace

ProgramResult captureProgram(std::vector<std::string> command) {
  const CapturedOutput output;
  const pid_t child = spawn(command, output);
  int status = 0;
  do {
    if (const int signal = pendingInterruption())
      kill(child, signal);
  } while (waitpid(child, &status, 0) < 0 && errno == EINTR);
  if (WIFSIGNALED(status))
    throw Error("{} was killed by signal {}", command[0], WTERMSIG(status));
  return {WEXITSTATUS(status), output.text()};
}

void runProgram(const std::vector<std::string> &command) {
  if (const ProgramResult result = captureProgram(command); result.exitStatus != 0)
    throw Error("{} failed: {}", command[0], result.output);
}

void becomeProgram(std::vector<std::string> command) {
  execvp(command[0].c_str(), argumentVector(command).data());
  throw Error("cannot start {}: {}", command[0], std::generic_category().message(errno));
}

std::string inSingleQuotes(const std::string &word) {
  std::string quoted = "'";
  for (const char letter : word)
    quoted += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return quoted + "'";
}

std::string quoteForShell(const std::string &word) {
  const auto isPlain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("/._-").find(letter) != std::string::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, isPlain))
    return word;
  return inSingleQuotes(word);
}

} // namespace npuvae
