#include "runtime/installation.h"
#include "runtime/xrt/machine.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/files.h"
#include "support/process.h"
#include "tools/npuvae/commands.h"

namespace npuvae::tool {

// The toolchain comes as Python wheels, so a Python script does the work.
ExitStatus setupNpu(const SetupNpuArguments &arguments) {
  namespace fs = std::filesystem;
  const fs::path cache = userCacheFolder();
  if (cache.empty())
    throw Error("there is no cache to put the overlays in; set HOME or XDG_CACHE_HOME");
  const fs::path script = runtime::installationPrefix() / "share/npuvae/overlay/setup_npu.py";
  if (!exists(script))
    throw Error("{} is missing; install npuvae again", script.string());

  const std::string python = environmentValue("NPUVAE_PYTHON").value_or("python3");
  // Unbuffered, to stay in order with its tools' output, and leaving no files in the installation.
  std::vector<std::string> command = {python,
                                      "-uB",
                                      script,
                                      "--npuvae=" + fs::read_symlink("/proc/self/exe").string(),
                                      "--toolchain=" + fs::absolute(cache / "toolchain").string(),
                                      "--output=" + runtime::cachedOverlayPath().string()};
  if (runtime::xrtPluginPath() == runtime::cachedXrtPluginPath())
    command.push_back("--plugin=" + runtime::cachedXrtPluginPath().string());
  if (arguments.wheels)
    command.push_back("--wheels=" + *arguments.wheels);
  for (const auto &[flag, isGiven] : {std::pair{"--yes", arguments.yes},
                                      {"--careful", arguments.careful},
                                      {"--build-only", arguments.buildOnly}})
    if (isGiven)
      command.emplace_back(flag);
  try {
    becomeProgram(std::move(command));
  } catch (const Error &error) {
    throw Error("{}; install Python 3.11 or later, or name it in NPUVAE_PYTHON", error.what());
  }
}

} // namespace npuvae::tool
