// The tuning database, as the commands that read it see it.
#pragma once

#include "meta/tuning/tuning_db.h"
#include "tools/common/log.h"

#include <fmt/format.h>

#include <optional>

namespace npuvae::tool {

inline meta::TuningDb openTuningDb(const std::optional<std::string> &named) {
  if (std::error_code unknown; named && !std::filesystem::exists(*named, unknown))
    logWarning("going on without tuning: there is no file " + *named);
  return {named.value_or(meta::TuningDb::defaultPath()), logWarning};
}

inline void logTuningUses(const meta::TuningDb &database) {
  if (database.uses() > 0)
    logInfo(fmt::format("the tuning database has the choices for {} layer(s)", database.uses()));
}

} // namespace npuvae::tool
