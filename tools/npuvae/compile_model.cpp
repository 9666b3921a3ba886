#include "compiler/compile.h"
#include "meta/bundle.h"
#include "meta/error_context.h"
#include "meta/op_list_meta.h"
#include "tools/npuvae/commands.h"
#include "tools/npuvae/compile_options.h"
#include "tools/npuvae/file_type.h"
#include "tools/npuvae/log.h"
#include "tools/npuvae/tuning.h"

#include <fmt/ranges.h>

namespace npuvae::tool {
namespace fs = std::filesystem;
namespace {

ops::OpList readOpList(const fs::path &path, bool randomWeights) {
  meta::DdMeta meta = meta::readDdMeta(path);
  return meta::within(path.string(), [&] {
    if (randomWeights)
      return meta::toOpListWithRandomWeights(meta);
    ops::OpList list = meta::toOpList(meta, path.parent_path());
    if (const auto stale = meta::refreshChecksums(meta, path.parent_path()); !stale.empty())
      logWarning(fmt::format("{} constants, the first being {}, are not those that {} was written "
                             "with; they are edited or damaged",
                             stale.size(), stale[0], path.string()));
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
meta::BundleContents compileMeta(const fs::path &path, bool randomWeights,
                                 compiler::CompileOptions options) {
  ops::OpList list = readOpList(path, randomWeights);
  meta::ModelInterface previous{};
  if (meta::isBundle(path.parent_path()))
    previous = meta::readManifest(path.parent_path()).interface;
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
      isMeta ? compileMeta(arguments.model, arguments.randomWeights, options)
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
