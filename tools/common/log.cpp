#include "tools/common/log.h"

#include "support/error.h"
#include "support/interruptions.h"
#include "support/printable.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <chrono>
#include <cstdio>
#include <sstream>

namespace npuvae::tool {
namespace {

constexpr std::chrono::seconds kProgressInterval(3);

spdlog::logger &logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("npuvae", std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
    made.set_pattern("%^%l%$: %v");
    return made;
  }();
  return instance;
}

void log(spdlog::level::level_enum level, std::string_view message) {
  std::istringstream lines{std::string(message)};
  std::string text;
  // Later lines are indented, so that a name with a newline cannot pass for a message.
  for (std::string line; std::getline(lines, line);)
    text += (text.empty() ? "" : line.starts_with(' ') ? "\n" : "\n  ") + printable(line);
  // Both streams may go to one place, and the buffer of stdout may have cut a row in two.
  std::fflush(stdout);
  logger().log(level, text);
}

} // namespace

void setLogLevel(const std::string &level) {
  logger().set_level(spdlog::level::from_str(level));
}

void logDebug(std::string_view message) {
  log(spdlog::level::debug, message);
}

void logInfo(std::string_view message) {
  log(spdlog::level::info, message);
}

void logWarning(std::string_view message) {
  log(spdlog::level::warn, message);
}

void logError(std::string_view message) {
  log(spdlog::level::err, message);
}

Progress logProgress(std::string activity) {
  using Clock = std::chrono::steady_clock;
  return [activity = std::move(activity),
          due = Clock::now() + kProgressInterval](double fraction) mutable {
    if (pendingInterruption() != 0)
      throw Error("{} was interrupted", activity);
    if (Clock::now() < due)
      return;
    due = Clock::now() + kProgressInterval;
    logInfo(fmt::format("{}: {:.0f}%", activity, 100 * fraction));
  };
}

} // namespace npuvae::tool
