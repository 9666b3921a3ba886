#include "runtime/renewal.h"

#include "device/overlay.h"
#include "meta/dd/op_list_meta.h"
#include "runtime/installation.h"
#include "runtime/work_folders.h"
#include "support/error.h"
#include "support/files.h"
#include "support/process.h"

#include <algorithm>

namespace npuvae::runtime {
namespace {

namespace fs = std::filesystem;

/// Compiling the bundle in place would then only take its streams away.
struct NoLongerFits : Error {
  using Error::Error;
};

fs::path &chosenCompiler() {
  static fs::path path = installationPrefix() / "bin/npuvae";
  return path;
}

/// An op list keeps only one name for each op, so the stored layers know more of the ONNX nodes.
void restoreNodes(device::LayerMap &renewed, const device::LayerMap &stored) {
  for (device::Layer &layer : renewed.layers)
    if (const auto same = std::ranges::find(stored.layers, layer.name, &device::Layer::name);
        same != stored.layers.end())
      for (const std::string &node : same->nodes)
        if (std::ranges::find(layer.nodes, node) == layer.nodes.end())
          layer.nodes.push_back(node);
}

device::DeviceProgram loadRenewed(const fs::path &folder) {
  const meta::Bundle renewed(folder);
  if (const std::optional<std::string> reason = renewed.whyNoDevice())
    throw NoLongerFits("{}", *reason);
  device::DeviceProgram program = renewed.loadDeviceProgram();
  if (program.overlay != overlay::identity())
    throw Error("the installed compiler is of another release, and makes streams for {}",
                program.overlay);
  return program;
}

/// Nothing if the copy is absent or damaged, since it can be made again.
std::optional<device::DeviceProgram> findRenewed(const fs::path &folder) {
  try {
    return loadRenewed(folder);
  } catch (const std::runtime_error &) {
    return std::nullopt;
  }
}

class Renewal {
public:
  Renewal(const meta::Bundle &bundle, const Log &log) : bundle_(bundle), log_(log) {}

  device::DeviceProgram run() const {
    const fs::path cache = userCacheFolder();
    if (cache.empty())
      return renewWithoutCache();
    const fs::path shelf = fs::absolute(cache) / "renewed" / overlay::identity();
    const fs::path copy = shelf / bundle_.contentKey();
    std::optional<device::DeviceProgram> found = findRenewed(copy);
    if (!found) {
      requireCompiler();
      if (!makeWritable(shelf))
        return renewWithoutCache();
      // Processes that start together wait for the first, and do not all compile.
      const auto turn = meta::FolderLock::forWriting(shelf);
      found = findRenewed(copy);
      if (!found) {
        report("renewing it into " + copy.string());
        fs::remove_all(copy);
        return compileInto(copy);
      }
    }
    report("using its renewed copy " + copy.string());
    return std::move(*found);
  }

private:
  static void requireCompiler() {
    if (!fs::exists(compilerPath()))
      throw Error("there is no compiler at {}", compilerPath().string());
  }

  device::DeviceProgram renewWithoutCache() const {
    requireCompiler();
    report("renewing it for this once, since the user's cache cannot be written");
    const TemporaryFolder folder;
    return compileInto(folder.path() / "bundle");
  }

  device::DeviceProgram compileInto(const fs::path &folder) const {
    // An absolute path cannot be taken for an option.
    runProgram({compilerPath(), "--log-level=error", "compile-model",
                fs::absolute(bundle_.folder()) / meta::kMetaFile, "-o", fs::absolute(folder)});
    return loadRenewed(folder);
  }

  void report(const std::string &action) const {
    if (log_)
      log_(fmt::format("{} is for another overlay; {}", bundle_.folder().string(), action));
  }

  const meta::Bundle &bundle_;
  const Log &log_;
};

} // namespace

void renewWith(fs::path compiler) {
  chosenCompiler() = std::move(compiler);
}

const fs::path &compilerPath() {
  return chosenCompiler();
}

device::DeviceProgram loadRunnableProgram(const meta::Bundle &bundle, const Log &log) {
  const std::optional<std::string> compiledFor = bundle.overlay();
  if (!compiledFor || *compiledFor == overlay::identity())
    return bundle.loadDeviceProgram();
  try {
    device::DeviceProgram program = Renewal(bundle, log).run();
    restoreNodes(program.layerMap, bundle.loadLayerMap());
    return program;
  } catch (const NoLongerFits &error) {
    throw Error("{} was compiled for overlay {}, and does not fit {}: {}; use the cpu back end",
                bundle.folder().string(), *compiledFor, overlay::identity(), error.what());
  } catch (const std::runtime_error &error) {
    const fs::path folder = fs::absolute(bundle.folder());
    throw Error("{} was compiled for overlay {}, this npuvae has {}, and it cannot be renewed here "
                "({}); use the cpu back end, or renew it with `npuvae compile-model {} -o {}`",
                bundle.folder().string(), *compiledFor, overlay::identity(), error.what(),
                quoteForShell(folder / meta::kMetaFile), quoteForShell(folder));
  }
}

} // namespace npuvae::runtime
