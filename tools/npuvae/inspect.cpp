#include "tools/common/log.h"
#include "tools/inspect/layer_report.h"
#include "tools/npuvae/commands.h"

namespace npuvae::tool {

ExitStatus inspect(const InspectArguments &arguments) {
  const auto format = arguments.format == "json"   ? formatAsJson
                      : arguments.format == "html" ? formatAsHtml
                                                   : formatAsText;
  logInfo("modelling the layers of " + arguments.bundle);
  fmt::print("{}", format(reportLayers(arguments.bundle, format == formatAsJson)));
  return ExitStatus::Fine;
}

} // namespace npuvae::tool
