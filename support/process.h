#pragma once

#include <string>
#include <vector>

namespace npuvae {

/// Runs the program at the path `command[0]`, with no shell and no input, and waits for it.
/// Throws with what it printed if it fails. A process that ignores SIGCHLD cannot learn of a
/// failure, so check the program's work as well.
void runProgram(const std::vector<std::string> &command);

struct ProgramResult {
  int exitStatus;
  /// The start of what it printed, on either stream.
  std::string output;
};

/// The same, but throws only if the program cannot start or is killed.
ProgramResult captureProgram(std::vector<std::string> command);

/// Replaces this process with the program `command[0]`, which may be a name on the PATH. Throws if
/// that cannot start.
[[noreturn]] void becomeProgram(std::vector<std::string> command);

/// A shell takes the word as it is, whatever it holds.
std::string inSingleQuotes(const std::string &word);

/// A word as one would type it into a shell, for a message that gives a command.
std::string quoteForShell(const std::string &word);

} // namespace npuvae
