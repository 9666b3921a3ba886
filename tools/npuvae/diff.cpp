#include "compiler/import/checkpoint/checkpoint.h"
#include "meta/bundle/bundle.h"
#include "meta/dd/op_list_meta.h"
#include "meta/diff/diff_report.h"
#include "meta/diff/interface_diff.h"
#include "support/error.h"
#include "support/printable.h"
#include "tools/common/file_type.h"
#include "tools/common/log.h"
#include "tools/npuvae/commands.h"

namespace npuvae::tool {
namespace fs = std::filesystem;
namespace {

void refuseModel(const fs::path &operand) {
  const bool isModel =
      fs::is_directory(operand)
          ? fs::exists(operand / "config.json") || fs::is_directory(operand / "vae")
          : hasExtension(operand, ".onnx") || hasExtension(operand, ".ort") ||
                importer::isCheckpoint(operand);
  if (isModel && fs::exists(operand) && !fs::exists(operand / meta::kMetaFile))
    throw Error("{} is a model, and diff compares bundles or their meta JSON; make a bundle of it "
                "with `npuvae compile-model`",
                operand.string());
}

meta::DdMeta readWithWeights(const fs::path &operand) {
  refuseModel(operand);
  try {
    if (meta::isBundle(operand))
      const meta::Bundle verified(operand);
  } catch (const Error &error) {
    logWarning(error.what());
  }
  const fs::path path = fs::is_directory(operand) ? operand / meta::kMetaFile : operand;
  meta::DdMeta meta = meta::readDdMeta(path);
  meta::refreshChecksums(meta, path.parent_path());
  return meta;
}

/// Nothing for a meta JSON, or for a damaged manifest, of which readWithWeights has warned.
std::optional<meta::ModelInterface> findInterface(const fs::path &operand) {
  try {
    return meta::readManifest(operand).interface;
  } catch (const Error &) {
    return std::nullopt;
  }
}

/// git hands over one file at a time, so weights are known by their recorded checksums only.
meta::DdMeta readFromGit(const std::string &path) {
  return path == "/dev/null" ? meta::DdMeta() : meta::readDdMeta(path);
}

void print(const meta::Diff &found, std::string_view format) {
  fmt::print("{}", format == "json"       ? meta::formatDiffAsJson(found)
                   : format == "markdown" ? meta::formatDiffAsMarkdown(found)
                                          : meta::formatDiffAsText(found));
}

} // namespace

ExitStatus diff(const DiffArguments &arguments) {
  const std::vector<std::string> &operands = arguments.operands;
  // git passes: path, then file, hash and mode of each side, then two more for a rename.
  if (operands.size() == 7 || operands.size() == 9) {
    if (arguments.format == "text")
      fmt::print("npuvae diff {}\n", printable(operands[0]));
    print(meta::diff(readFromGit(operands[1]), readFromGit(operands[4])), arguments.format);
    // Any other status makes git stop.
    return ExitStatus::Fine;
  }
  if (operands.size() != 2)
    throw Error("diff takes two meta JSON files or bundles, not {}", operands.size());
  meta::Diff found = meta::diff(readWithWeights(operands[0]), readWithWeights(operands[1]));
  if (const auto before = findInterface(operands[0]), after = findInterface(operands[1]);
      before && after)
    meta::addInterfaceDifferences(found, *before, *after);
  print(found, arguments.format);
  return found.differences.empty() ? ExitStatus::Fine : ExitStatus::Differs;
}

} // namespace npuvae::tool
