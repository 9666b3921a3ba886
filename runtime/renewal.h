// Streams run only on the overlay that they were compiled for. A bundle for another one is renewed:
// compiled again from its op list, into the user's cache.
#pragma once

#include "meta/bundle/bundle.h"

#include <functional>
#include <string_view>

namespace npuvae::runtime {

using Log = std::function<void(std::string_view message)>;

/// The compiler calls this as it starts, since it may have any name and lie anywhere.
void renewWith(std::filesystem::path compiler);
/// The installation's `npuvae` program, which need not exist.
const std::filesystem::path &compilerPath();

/// The bundle's device program for this build's overlay. Renewing runs the installation's `npuvae`
/// program, tells `log` if there is one, and never writes into the bundle's own folder.
device::DeviceProgram loadRunnableProgram(const meta::Bundle &bundle, const Log &log);

} // namespace npuvae::runtime
