#include "tools/doctor/self_test.h"

#include "runtime/cpu/cpu_backend.h"
#include "runtime/sim/sim_backend.h"
#include "runtime/xrt/xrt_backend.h"
#include "tools/common/deviation.h"

#include <algorithm>
#include <cmath>

namespace npuvae::tool {
namespace {

/// Rounding in another order costs a rung far less; one wrong core of the 32 costs far more.
constexpr double kLeastRungSnrDb = 35;
/// As a share of the values' RMS. A few lost values hardly move the SNR, but are far above this.
constexpr double kLargestRungError = 0.25;

std::vector<Bf16> runRung(const Rung &rung, runtime::BackendKind kind) {
  std::unique_ptr<runtime::Backend> backend;
  if (kind == runtime::BackendKind::Xrt)
    backend =
        makeXrtBackend(runtime::Npu::find(), rung.program, {rung.inputShape}, {rung.outputShape});
  else if (kind == runtime::BackendKind::Cpu && rung.opList)
    backend = runtime::makeCpuBackend(*rung.opList, 0);
  else
    backend = runtime::makeSimBackend(rung.program, {rung.inputShape}, {rung.outputShape}, 0);
  std::vector<Bf16> output(rung.reference.size());
  backend->decode(rung.input, output, {});
  if (kind != runtime::BackendKind::Xrt)
    return output;

  // Every later picture relies on what a run leaves behind in the array.
  const auto repeatsWith = [&](std::span<const Bf16> input) {
    std::vector<Bf16> again(output.size());
    backend->decode(input, again, {});
    return std::ranges::equal(again, output, {}, &Bf16::bits, &Bf16::bits);
  };
  if (repeatsWith(std::vector<Bf16>(rung.input.size())))
    throw Error("a second run, on another input, gives the first one's result");
  if (!repeatsWith(rung.input))
    throw Error("a third run, on the first input, gives another result");
  return output;
}

Agreement measureAgreement(const Rung &rung, std::span<const Bf16> expected,
                           std::span<const Bf16> actual) {
  Agreement agreement;
  Deviation deviation;
  const int64_t channels = rung.outputShape.back();
  for (int64_t index = 0; index < std::ssize(expected); ++index) {
    deviation.add(expected[index].toFloat(), actual[index].toFloat());
    if (actual[index].bits != expected[index].bits && agreement.differingValues++ == 0)
      agreement.first = {index / channels, index % channels, expected[index], actual[index]};
  }
  if (agreement.first && rung.opList) {
    agreement.snrDb = deviation.snrDb();
    agreement.largestError =
        deviation.largestError / std::sqrt(deviation.signal / std::ssize(expected));
  }
  return agreement;
}

} // namespace

bool Agreement::isAcceptable() const {
  return differingValues == 0 ||
         (snrDb && *snrDb >= kLeastRungSnrDb && largestError <= kLargestRungError);
}

RungResult climb(const Rung &rung, runtime::BackendKind backend) {
  using enum RungResult::Verdict;
  if (backend == runtime::BackendKind::Cpu && !rung.opList)
    return {Skipped, "the cpu back end runs op lists, and this rung has none"};
  const std::vector<Bf16> simulated = runRung(rung, runtime::BackendKind::Sim);
  std::vector<Bf16> actual;
  try {
    actual = runRung(rung, backend);
  } catch (const Error &error) {
    return {Failed, error.what()};
  }
  RungResult result{Differs, "", measureAgreement(rung, simulated, actual),
                    measureAgreement(rung, rung.reference, actual)};
  if (result.withSimulator.isAcceptable() && result.withReference.isAcceptable())
    result.verdict = result.withSimulator.first ? Close : Identical;
  return result;
}

} // namespace npuvae::tool
