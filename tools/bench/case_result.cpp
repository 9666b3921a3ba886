#include "tools/bench/case_result.h"

#include "compiler/driver/compile.h"
#include "compiler/import/onnx/sources.h"
#include "meta/bundle/model_interface.h"
#include "runtime/cpu/cpu_backend.h"
#include "runtime/cpu/tuning.h"
#include "runtime/sim/cycle_model.h"
#include "runtime/sim/sim_backend.h"
#include "support/error.h"
#include "tools/common/deviation.h"

#include <fmt/ranges.h>

#include <cmath>

namespace npuvae::tool {
namespace {

/// A case's tensors, as the back ends take and give them.
class CaseData {
public:
  CaseData(const meta::ConvCase &conv, const meta::ModelInterface &interface, int threads) {
    const FloatArray input{conv.input.shape, conv.input.values()};
    input_ = toBf16Parts(interface.inputs[0].toStoredOrder(input.values));
    expected_ = interface.outputs[0].toStoredOrder(
        compiler::evaluate(importer::ConvCaseSource(conv), {input}, threads)[0].values);
    output_.resize(expected_.size());
  }

  double millisecondsOf(runtime::Backend &backend) {
    return cpu::shortestMilliseconds(backend, input_, output_);
  }

  Accuracy accuracyOf(runtime::Backend &backend) {
    std::ranges::fill(output_, Bf16::from(NAN));
    backend.decode(input_, output_, {});
    Deviation deviation;
    for (size_t index = 0; index < expected_.size(); ++index)
      deviation.add(expected_[index], output_[index].toFloat());
    return {deviation.snrDb(), deviation.largestError};
  }

private:
  std::vector<Bf16> input_;
  std::vector<Bf16> output_;
  std::vector<float> expected_;
};

void fillIn(CaseResult &result, const meta::ConvCase &conv, const CaseOptions &options,
            const meta::TuningDb &tuning) {
  const compiler::CompiledModel compiled = compiler::compile(
      importer::ConvCaseSource(conv), {.precision = compiler::Precision::Plain, .tuning = &tuning});
  const meta::ModelInterface &interface = compiled.interface;
  if (interface.outputs[0].shape != conv.outputShape)
    throw Error("its output has the shape {}, not {}", interface.outputs[0].shape,
                conv.outputShape);
  const std::optional<device::DeviceProgram> &program = compiled.deviceProgram;
  result.passed = result.hasNpuPlan = program.has_value();
  if (!program)
    result.whyNoNpuPlan = compiled.whyNoDeviceProgram;
  if (options.planOnly)
    return;
  if (program)
    result.modelledNpuMs = (sim::modelTiming(*program).total * conv.input.shape[0]).milliseconds();

  CaseData data(conv, interface, options.threads);
  result.passed = true;
  if (std::ranges::count(options.backends, "cpu") != 0) {
    const auto backend = runtime::makeTunedCpuBackend(
        compiled.opList, options.threads,
        cpu::findTunedChoices(compiled.opList, options.threads, &tuning));
    result.passed &= result.cpu.emplace(data.accuracyOf(*backend)).snrDb >= options.minSnr;
    result.measuredCpuMs = data.millisecondsOf(*backend);
  }
  if (std::ranges::count(options.backends, "sim") != 0) {
    if (program)
      result.sim = data.accuracyOf(
          *runtime::makeSimBackend(*program, storedShapesOf(interface.inputs),
                                   storedShapesOf(interface.outputs), options.threads));
    result.passed &= result.sim && result.sim->snrDb >= options.minSnr;
  }
}

} // namespace

CaseResult runCase(const meta::ConvCase &conv, const CaseOptions &options,
                   const meta::TuningDb &tuning) {
  CaseResult result;
  try {
    fillIn(result, conv, options, tuning);
  } catch (const Error &error) {
    result.error = error.what();
    result.passed = false;
  }
  return result;
}

} // namespace npuvae::tool
