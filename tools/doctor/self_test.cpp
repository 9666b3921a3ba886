#include "tools/doctor/self_test.h"

#include "runtime/cpu/cpu_backend.h"
#include "runtime/sim/sim_backend.h"
#include "runtime/xrt/xrt_backend.h"
#include "tools/common/deviation.h"
#include "tools/common/tolerance.h"

#include <algorithm>
#include <cmath>

namespace npuvae::tool {
namespace {

std::unique_ptr<runtime::Backend> openRung(const Rung &rung, runtime::BackendKind kind) {
  if (kind == runtime::BackendKind::Xrt)
    return makeXrtBackend(runtime::Npu::find(), rung.program, {rung.inputShape},
                          {rung.outputShape});
  if (kind == runtime::BackendKind::Cpu && rung.opList)
    return runtime::makeCpuBackend(*rung.opList, 0);
  return runtime::makeSimBackend(rung.program, {rung.inputShape}, {rung.outputShape}, 0);
}

std::vector<Bf16> runRung(const Rung &rung, runtime::BackendKind kind, runtime::Backend &backend) {
  std::vector<Bf16> output(elementCount(rung.outputShape));
  backend.decode(rung.input, output, {});
  if (kind != runtime::BackendKind::Xrt || rung.isKernelAlone())
    return output;

  // Every later picture relies on what a run leaves behind in the array.
  const auto repeatsWith = [&](std::span<const Bf16> input) {
    std::vector<Bf16> again(output.size());
    backend.decode(input, again, {});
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
    // The upper half of an fp32 value comes second, and says enough.
    if (rung.values != Values::Fp32 || index % 2 == 1)
      deviation.add(expected[index].toFloat(), actual[index].toFloat());
    const bool areZeros = expected[index].toFloat() == 0 && actual[index].toFloat() == 0;
    if (actual[index].bits != expected[index].bits && (rung.values == Values::Bytes || !areZeros) &&
        agreement.differingValues++ == 0)
      agreement.first = {index / channels, index % channels, expected[index], actual[index]};
  }
  if (agreement.first && (rung.values == Values::Bf16 || rung.values == Values::Fp32)) {
    agreement.snrDb = deviation.snrDb();
    agreement.largestError =
        deviation.largestError / std::sqrt(deviation.signal / std::ssize(expected));
  }
  return agreement;
}

} // namespace

bool Agreement::isAcceptable() const {
  return differingValues == 0 ||
         (snrDb && *snrDb >= kLeastSnrDb && largestError <= kLargestErrorInRms);
}

RungResult climb(const Rung &rung, runtime::BackendKind backend) {
  using enum RungResult::Verdict;
  if (backend == runtime::BackendKind::Cpu && !rung.opList)
    return {Skipped, "the cpu back end runs op lists, and this rung has none"};
  const std::vector<Bf16> simulated =
      runRung(rung, runtime::BackendKind::Sim, *openRung(rung, runtime::BackendKind::Sim));
  std::unique_ptr<runtime::Backend> opened;
  std::vector<Bf16> actual;
  try {
    opened = openRung(rung, backend);
    actual = runRung(rung, backend, *opened);
  } catch (const Error &error) {
    return {.verdict = Failed, .reason = error.what(), .couldNotStart = !opened};
  }
  RungResult result{Differs, "", measureAgreement(rung, simulated, actual), std::nullopt};
  if (!rung.isKernelAlone())
    result.withReference = measureAgreement(rung, rung.reference, actual);
  if (result.withSimulator.isAcceptable() &&
      (!result.withReference || result.withReference->isAcceptable()))
    result.verdict = result.withSimulator.first ? Close : Identical;
  return result;
}

} // namespace npuvae::tool
