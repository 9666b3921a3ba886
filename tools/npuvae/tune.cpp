#include "compiler/driver/tune.h"

#include "compiler/import/checkpoint/checkpoint.h"
#include "meta/bundle/bundle.h"
#include "runtime/cpu/tuning.h"
#include "runtime/sim/cycle_model.h"
#include "support/error.h"
#include "tools/common/file_type.h"
#include "tools/common/log.h"
#include "tools/npuvae/compile_options.h"
#include "tools/npuvae/model_file.h"

#include <set>

namespace npuvae::tool {
namespace {

std::vector<double> modelLayerTimes(const device::DeviceProgram &program) {
  std::vector<double> times;
  for (const sim::Activity &layer : sim::modelTiming(program).layers)
    times.push_back(layer.milliseconds());
  return times;
}

class Tuner {
public:
  explicit Tuner(const TuneArguments &arguments)
      : arguments_(arguments), options_(optionsFrom(arguments.lowering)),
        database_(arguments.tuningDb.value_or(meta::TuningDb::defaultPath())) {
    // A database that cannot be written should not cost a search first.
    meta::TuningDb::store(database_, {});
  }

  void run() {
    const std::string &source = arguments_.source;
    if (hasExtension(source, ".onnx") || hasExtension(source, ".ort") ||
        (importer::isCheckpoint(source) &&
         !exists(source / std::filesystem::path(meta::kManifestFile)))) {
      tuneList(source, compiler::compile(*openModelFile(source, {}).source, options_).opList);
    } else if (options_.shapes.pictureSize || !options_.shapes.inputShapes.empty()) {
      throw Error("--size and --input-shape are for an ONNX model or a checkpoint");
    } else if (arguments_.lowering.precision || !options_.preciseNodes.empty()) {
      throw Error("--precision and --precise are for an ONNX model or a checkpoint");
    } else if (std::filesystem::is_directory(source)) {
      tuneList(source, meta::Bundle(source).loadOpList());
    } else if (hasExtension(source, ".json")) {
      throw Error("tune takes a model, a bundle's folder or a list of problem keys, not {}",
                  source);
    } else {
      for (const meta::ConvProblem &problem : meta::readConvProblems(source))
        tuneList(problem.key(), problem.makeOpList());
    }
    if (stored_ == 0)
      throw Error("{} has no convolution that can be tuned for this device", source);
    logInfo(fmt::format("stored {} record(s) in {}", stored_, database_.string()));
  }

private:
  bool wants(std::string_view device) const {
    return std::ranges::count(arguments_.devices, device) != 0;
  }

  void tuneList(const std::string &name, const ops::OpList &list) {
    std::set<std::string> measured;
    for (const ops::Op &op : list.ops)
      if (wants("cpu") && std::holds_alternative<ops::Conv>(op.params))
        if (const auto problem = meta::ConvProblem::of(list, op);
            measured.insert(problem.key()).second)
          keep({cpu::tune(problem, arguments_.threads)}, "measured");
    if (wants("npu"))
      keep(tuneOnArray(name, list), "modelled");
  }

  std::vector<meta::TuningRecord> tuneOnArray(const std::string &name,
                                              const ops::OpList &list) const {
    try {
      return compiler::tuneForArray(list, options_.fusion, modelLayerTimes,
                                    logProgress("modelling tilings"));
    } catch (const Error &error) {
      logWarning(fmt::format("{} is not tuned for the NPU: {}", name, error.what()));
      return {};
    }
  }

  /// At once, so that an interrupted search keeps what it has found.
  void keep(const std::vector<meta::TuningRecord> &records, std::string_view knownBy) {
    meta::TuningDb::store(database_, records);
    stored_ += records.size();
    for (const meta::TuningRecord &record : records) {
      fmt::print("{} on {}\n", record.problem, record.device);
      for (const meta::TunedAlgorithm &algorithm : record.ranking)
        fmt::print("{:>12.4f} ms {} {:>12} bytes  {}\n", algorithm.milliseconds, knownBy,
                   algorithm.workspaceBytes, algorithm.describe());
    }
    std::fflush(stdout);
  }

  const TuneArguments &arguments_;
  compiler::CompileOptions options_;
  std::filesystem::path database_;
  size_t stored_ = 0;
};

} // namespace

ExitStatus tune(const TuneArguments &arguments) {
  Tuner(arguments).run();
  return ExitStatus::Fine;
}

} // namespace npuvae::tool
