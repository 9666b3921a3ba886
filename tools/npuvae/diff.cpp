#include "compiler/import/checkpoint/checkpoint.h"
#include "meta/bundle/bundle.h"
#include "meta/dd/op_list_meta.h"
#include "meta/diff/diff_report.h"
#include "meta/diff/interface_diff.h"
#include "meta/diff/weight_changes.h"
#include "runtime/renewal.h"
#include "runtime/sim/cycle_model.h"
#include "support/error.h"
#include "support/printable.h"
#include "tools/common/file_type.h"
#include "tools/common/log.h"
#include "tools/npuvae/commands.h"
#include "tools/npuvae/compile_options.h"
#include "tools/npuvae/model_file.h"

namespace npuvae::tool {
namespace fs = std::filesystem;
namespace {

/// As much as an operand tells. Any has a dd_meta.
struct Side {
  meta::DdMeta meta;
  std::optional<meta::ModelInterface> interface;
  std::optional<ops::OpList> opList;
  std::optional<meta::Cost> cost;
};

meta::Cost costOf(const device::DeviceProgram &program, const meta::ModelInterface &interface) {
  const sim::Activity total =
      sim::modelTimings(program, std::vector{timing::Assumptions{}})[0].total *
      interface.inputs[0].storedShape[0];
  return {total.milliseconds(), total.dramBytes(), program.scratchBytes};
}

bool isModel(const fs::path &operand) {
  if (fs::is_directory(operand))
    return !fs::exists(operand / meta::kMetaFile) &&
           (fs::exists(operand / "config.json") || fs::is_directory(operand / "vae"));
  return hasExtension(operand, ".onnx") || hasExtension(operand, ".ort") ||
         importer::isCheckpoint(operand);
}

Side compileSide(const std::string &model, const DiffArguments &arguments) {
  logInfo("compiling " + model);
  compiler::CompiledModel compiled = compiler::compile(
      *openModelFile(model, partNamed(arguments.part)).source, optionsFrom(arguments.lowering));
  Side side{meta::toDdMeta(compiled.opList).meta, compiled.interface, std::move(compiled.opList)};
  if (compiled.deviceProgram)
    side.cost = costOf(*compiled.deviceProgram, compiled.interface);
  return side;
}

Side readSide(const fs::path &operand) {
  Side side;
  try {
    if (meta::isBundle(operand)) {
      side.interface = meta::readManifest(operand).interface;
      if (const meta::Bundle bundle(operand); !bundle.whyNoDevice())
        side.cost = costOf(runtime::loadRunnableProgram(bundle, logInfo), bundle.interface());
    }
  } catch (const Error &error) {
    logWarning(error.what());
  }
  const fs::path path = fs::is_directory(operand) ? operand / meta::kMetaFile : operand;
  side.meta = meta::readDdMeta(path);
  meta::refreshChecksums(side.meta, path.parent_path());
  try {
    side.opList = meta::toOpList(side.meta, path.parent_path());
  } catch (const Error &error) {
    logInfo(fmt::format("changes to the weights of {} get no size: {}", operand.string(),
                        error.what()));
  }
  return side;
}

/// git hands over one file at a time, so weights are known by their recorded checksums only.
meta::DdMeta readFromGit(const std::string &path) {
  return path == "/dev/null" ? meta::DdMeta() : meta::readDdMeta(path);
}

void print(const meta::Diff &found, const DiffArguments &arguments) {
  const meta::Listing listing = arguments.all ? meta::Listing::All : meta::Listing::Largest;
  fmt::print("{}", arguments.format == "json"       ? meta::formatDiffAsJson(found)
                   : arguments.format == "markdown" ? meta::formatDiffAsMarkdown(found, listing)
                                                    : meta::formatDiffAsText(found, listing));
}

} // namespace

ExitStatus diff(const DiffArguments &arguments) {
  const std::vector<std::string> &operands = arguments.operands;
  // git passes: path, then file, hash and mode of each side, then two more for a rename.
  if (operands.size() == 7 || operands.size() == 9) {
    if (arguments.format == "text")
      fmt::print("npuvae diff {}\n", printable(operands[0]));
    print(meta::diff(readFromGit(operands[1]), readFromGit(operands[4])), arguments);
    // Any other status makes git stop.
    return ExitStatus::Fine;
  }
  if (operands.size() != 2)
    throw Error("diff takes two models, bundles or meta JSON files, not {}", operands.size());
  if (std::ranges::none_of(operands, isModel) &&
      (arguments.part || arguments.lowering != LoweringArguments()))
    throw Error("the options that say how to compile are for a model, and neither operand is one");
  const auto open = [&](const std::string &operand) {
    return isModel(operand) ? compileSide(operand, arguments) : readSide(operand);
  };
  const Side before = open(operands[0]), after = open(operands[1]);
  meta::Diff found = meta::diff(before.meta, after.meta);
  if (before.interface && after.interface)
    meta::addInterfaceDifferences(found, *before.interface, *after.interface);
  if (before.opList && after.opList)
    meta::measureWeightChanges(found, *before.opList, *after.opList);
  if (before.cost && after.cost)
    found.costs = {*before.cost, *after.cost};
  else if (before.interface && after.interface && (before.cost || after.cost))
    found.notes.push_back(fmt::format("only the {} has an NPU plan that can be timed",
                                      before.cost ? "first" : "second"));
  print(found, arguments);
  return found.differences.empty() ? ExitStatus::Fine : ExitStatus::Differs;
}

} // namespace npuvae::tool
