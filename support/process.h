#pragma once

#include <string>
#include <vector>

namespace npuvae {

/// Runs the program at the path `command[0]`, with no shell and no input, and waits for it.
/// Throws with what it printed if it fails. A process that ignores SIGCHLD cannot learn of a
/// failure, so check the program's work as well.
void runProgram(std::vector<std::string> command);

/// A shell takes the word as it is, whatever it holds.
std::string inSingleQuotes(const std::string &word);

/// A word as one would type it into a shell, for a message that gives a command.
std::string quoteForShell(const std::string &word);

} // namespace npuvae
