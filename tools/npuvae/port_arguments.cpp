#include "tools/npuvae/port_arguments.h"

#include "support/error_context.h"
#include "tools/common/log.h"

#include <algorithm>
#include <filesystem>

namespace npuvae::tool {
namespace {

using meta::Port;

/// The port with the longest name that the argument has before an equals sign.
std::optional<size_t> findNamed(const std::vector<Port> &ports, std::string_view argument) {
  std::optional<size_t> found;
  for (size_t index = 0; index < ports.size(); ++index)
    if (argument.starts_with(ports[index].name + '=') &&
        (!found || ports[index].name.size() > ports[*found].name.size()))
      found = index;
  return found;
}

PortFiles match(std::string_view role, const std::vector<Port> &ports,
                const std::vector<size_t> &passed, const std::vector<std::string> &arguments) {
  PortFiles files;
  for (const std::string &argument : arguments) {
    const std::optional<size_t> named = findNamed(ports, argument);
    // A mistyped name must not become part of a file's.
    if (!named && (passed.size() > 1 || argument.find('=') < argument.find('/')))
      throw Error("\"{}\" names no {}; write NAME=FILE with one of {}", argument, role,
                  meta::listNames(ports, passed));
    const size_t index = named.value_or(passed.front());
    const std::string &name = ports[index].name;
    if (std::ranges::count(passed, index) == 0)
      throw Error("the {} '{}' is state, which the decoder keeps", role, name);
    if (!files.emplace(index, argument.substr(named ? name.size() + 1 : 0)).second)
      throw Error("the {} '{}' is given twice", role, name);
  }
  return files;
}

bool isOneBareFile(const meta::ModelInterface &interface,
                   const std::vector<std::string> &inputArguments) {
  std::error_code meansAbsent;
  return interface.isSimple() && inputArguments.size() == 1 &&
         (!findNamed(interface.inputs, inputArguments[0]) ||
          std::filesystem::exists(inputArguments[0], meansAbsent));
}

} // namespace

PortFiles matchInputFiles(const meta::ModelInterface &interface,
                          const std::vector<std::string> &arguments) {
  if (isOneBareFile(interface, arguments))
    return {{0, arguments[0]}};
  return match("input", interface.inputs, interface.passedInputs(), arguments);
}

PortFiles matchOutputFiles(const meta::ModelInterface &interface,
                           const std::vector<std::string> &arguments,
                           const std::vector<std::string> &inputArguments) {
  if (!isOneBareFile(interface, inputArguments) || arguments.size() != 1)
    return match("output", interface.outputs, interface.passedOutputs(), arguments);
  if (findNamed(interface.outputs, arguments[0]))
    logWarning(
        fmt::format("--input has no name, so all of \"{}\" is the output's file", arguments[0]));
  return {{0, arguments[0]}};
}

void addState(meta::ModelInterface &interface, const std::vector<std::string> &arguments) {
  for (const std::string &argument : arguments) {
    const std::optional<size_t> input = findNamed(interface.inputs, argument);
    const size_t sign = input ? interface.inputs[*input].name.size() : argument.find('=');
    if (sign == std::string::npos)
      throw Error("--state is \"{}\"; it must be written INPUT=OUTPUT", argument);
    within("--state " + argument,
           [&] { interface.addState(argument.substr(0, sign), argument.substr(sign + 1)); });
  }
}

} // namespace npuvae::tool
