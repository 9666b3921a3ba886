// Messages on stderr. Control characters in them are spelled out.
#pragma once

#include "support/progress.h"

#include <string>
#include <string_view>

namespace npuvae::tool {

/// Takes spdlog's level names.
void setLogLevel(const std::string &level);

void logDebug(std::string_view message);
void logInfo(std::string_view message);
void logWarning(std::string_view message);
void logError(std::string_view message);

/// Logs how far the activity has come, every few seconds. Short work stays silent.
/// It throws on a Ctrl-C that is waiting for temporary files to be removed.
Progress logProgress(std::string activity);

} // namespace npuvae::tool
