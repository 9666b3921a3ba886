#include "tools/bench/case_result.h"

#include "compiler/driver/compile.h"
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
  CaseData(const meta::ConvCase &conv, int threads)
      : inputPort_{conv.input.shape, false}, outputPort_{conv.outputShape, false} {
    const compiler::FloatTensor values{conv.input.shape, conv.input.values()};
    expected_ = compiler::evaluateConvCase(conv, values, threads).values;
    input_.resize(values.values.size());
    output_.resize(expected_.size());
    inputPort_.forEachElement(
        [&](int64_t from, int64_t to) { input_[to] = Bf16::from(values.values[from]); });
  }

  Shape inputShape() const { return inputPort_.channelsLastShape(); }
  Shape outputShape() const { return outputPort_.channelsLastShape(); }

  double millisecondsOf(runtime::Backend &backend) {
    return cpu::shortestMilliseconds(backend, input_, output_);
  }

  Accuracy accuracyOf(runtime::Backend &backend) {
    std::ranges::fill(output_, Bf16::from(NAN));
    backend.decode(input_, output_, {});
    Deviation deviation;
    outputPort_.forEachElement([&](int64_t index, int64_t channelsLastIndex) {
      deviation.add(expected_[index], output_[channelsLastIndex].toFloat());
    });
    return {deviation.snrDb(), deviation.largestError};
  }

private:
  meta::Port inputPort_;
  meta::Port outputPort_;
  std::vector<Bf16> input_;
  std::vector<Bf16> output_;
  std::vector<float> expected_;
};

void fillIn(CaseResult &result, const meta::ConvCase &conv, const CaseOptions &options,
            const meta::TuningDb &tuning) {
  const compiler::CompiledModel compiled =
      compiler::compileConvCase(conv, {.precision = compiler::Precision::Plain, .tuning = &tuning});
  if (compiled.output.shape != conv.outputShape)
    throw Error("its output has the shape {}, not {}", compiled.output.shape, conv.outputShape);
  const std::optional<device::DeviceProgram> &program = compiled.deviceProgram;
  result.passed = result.hasNpuPlan = program.has_value();
  if (!program)
    result.whyNoNpuPlan = compiled.whyNoDeviceProgram;
  if (options.planOnly)
    return;
  if (program)
    result.modelledNpuMs = (sim::modelTiming(*program).total * conv.input.shape[0]).milliseconds();

  CaseData data(conv, options.threads);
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
      result.sim = data.accuracyOf(*runtime::makeSimBackend(*program, data.inputShape(),
                                                            data.outputShape(), options.threads));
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
