// Arguments that name a model's inputs and outputs. Both names and files may hold an equals sign,
// so each argument is cut where the model's own names say.
#pragma once

#include "meta/bundle/model_interface.h"

#include <map>

namespace npuvae::tool {

/// By index into the interface's inputs or outputs.
using PortFiles = std::map<size_t, std::string>;

/// Each argument is NAME=FILE, or a file alone where the caller passes only one such port.
PortFiles matchInputFiles(const meta::ModelInterface &interface,
                          const std::vector<std::string> &arguments);

/// With a simple interface, an input without a name means that the output has none either.
PortFiles matchOutputFiles(const meta::ModelInterface &interface,
                           const std::vector<std::string> &arguments,
                           const std::vector<std::string> &inputArguments);

/// Each argument is INPUT=OUTPUT.
void addState(meta::ModelInterface &interface, const std::vector<std::string> &arguments);

} // namespace npuvae::tool
