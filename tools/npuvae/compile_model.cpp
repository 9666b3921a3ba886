#include "compiler/driver/compile.h"
#include "meta/bundle/bundle.h"
#include "meta/dd/op_list_meta.h"
#include "support/error_context.h"
#include "support/files.h"
#include "tools/common/file_type.h"
#include "tools/common/log.h"
#include "tools/common/tuning.h"
#include "tools/npuvae/commands.h"
#include "tools/npuvae/compile_options.h"

#include <fmt/ranges.h>

namespace npuvae::tool {
namespace fs = std::filesystem;
namespace {

ops::OpList readOpList(const CompileModelArguments &arguments) {
  const fs::path path = arguments.model;
  meta::DdMeta meta = meta::readDdMeta(path);
  return within(path.string(), [&] {
    if (arguments.randomWeights)
      return meta::toOpListWithRandomWeights(meta);
    ops::OpList list = meta::toOpList(meta, path.parent_path());
    const auto stale = meta::refreshChecksums(meta, path.parent_path());
    if (stale.empty())
      return list;
    const std::string finding = fmt::format(
        "{} constant(s), the first being {}, are edited or damaged", stale.size(), stale[0]);
    if (resolveDestination(arguments.bundle) == fs::canonical(fs::absolute(path).parent_path()))
      throw Error("{}; if you edited them, compile into another folder", finding);
    logWarning(finding);
    return list;
  });
}

meta::BundleContents contentsOf(compiler::CompiledModel model) {
  const auto port = [](const compiler::ModelTensor &tensor) {
    return meta::Port{tensor.shape, tensor.layout == compiler::Layout::ChannelsLast};
  };
  return {{port(model.input), port(model.output)},
          std::move(model.opList),
          std::move(model.deviceProgram),
          std::move(model.whyNoDeviceProgram)};
}

/// The op list is NHWC whatever the model was. Only a bundle's manifest remembers the model's
/// layout; without one it is taken to be ONNX's usual NCHW.
meta::BundleContents compileMeta(const CompileModelArguments &arguments,
                                 compiler::CompileOptions options) {
  const fs::path folder = fs::absolute(arguments.model).parent_path();
  const auto lock = meta::FolderLock::forReading(folder);
  ops::OpList list = readOpList(arguments);
  meta::ModelInterface previous{};
  if (meta::isBundle(folder))
    previous = meta::readManifest(folder).interface;
  else if (exists(folder / meta::kManifestFile))
    logWarning((folder / meta::kManifestFile).string() +
               " is damaged or not npuvae's, so the model is taken to be NCHW");
  const meta::ModelInterface interface{
      meta::Port::of(list.tensors[list.input].type.shape, previous.input.channelsLast),
      meta::Port::of(list.tensors[list.output].type.shape, previous.output.channelsLast)};
  if (options.inputShape && *options.inputShape != interface.input.shape)
    throw Error("--input-shape is {}, but the op list is fixed at {}",
                fmt::join(*options.inputShape, "x"), fmt::join(interface.input.shape, "x"));
  options.inputShape.reset();

  meta::BundleContents contents = contentsOf(compiler::compileOpList(std::move(list), options));
  contents.interface = interface;
  return contents;
}

} // namespace

ExitStatus compileModel(const CompileModelArguments &arguments) {
  const bool isMeta = hasExtension(arguments.model, ".json");
  if (arguments.randomWeights && !isMeta)
    throw Error("--random-weights is for a meta JSON; an ONNX model brings its own weights");
  const meta::TuningDb tuning = openTuningDb(arguments.tuningDb);
  compiler::CompileOptions options = optionsFrom(arguments.lowering);
  options.dumpIrFolder = arguments.dumpIrFolder;
  options.tuning = &tuning;
  meta::requireReplaceable(arguments.bundle);

  logInfo("compiling " + arguments.model);
  const meta::BundleContents contents =
      isMeta ? compileMeta(arguments, options)
             : contentsOf(compiler::compileOnnx(arguments.model, options));
  logTuningUses(tuning);
  if (!contents.device)
    logWarning("the bundle will run on the cpu back end only: " + contents.whyNoDevice);
  meta::writeBundle(arguments.bundle, contents);
  fmt::print("{}: {} -> {}, {} ops, {} instruction streams\n", arguments.bundle,
             fmt::join(contents.interface.input.shape, "x"),
             fmt::join(contents.interface.output.shape, "x"), contents.opList.ops.size(),
             contents.device ? contents.device->streams.size() : 0);
  return ExitStatus::Fine;
}

} // namespace npuvae::tool
