#include "tools/doctor/ladder.h"

#include "compiler/driver/compile.h"
#include "device/kernel_sets.h"
#include "ops/interpreter.h"
#include "ops/op_list_builder.h"
#include "support/error.h"
#include "tools/doctor/plain_programs.h"

namespace npuvae::tool {
namespace {

using synthetic::OpListBuilder;

/// Large enough to use every column, and several tiles in each.
const Shape kRungImage = {1, 32, 32, 128};
constexpr int64_t kRungGroups = 32;

Rung compiledRung(std::string name, std::string adds, ops::TensorId (*build)(OpListBuilder &)) {
  OpListBuilder builder(kRungImage, 1);
  compiler::CompiledModel compiled = compiler::compileOpList(builder.finish(build(builder)));
  if (!compiled.deviceProgram)
    throw Error("the self-test's {} does not compile: {}", name, compiled.whyNoDeviceProgram);
  Rung rung{.name = std::move(name),
            .adds = std::move(adds),
            .program = std::move(*compiled.deviceProgram),
            .inputShape = compiled.interface.inputs[0].shape,
            .outputShape = compiled.interface.outputs[0].shape,
            .input = synthetic::randomBf16(kRungImage, 2)};
  ThreadPool pool(0);
  rung.reference = toBf16Parts(reference::interpret(compiled.opList, rung.input, pool)[0].values);
  rung.opList = std::move(compiled.opList);
  return rung;
}

ops::TensorId normalise(OpListBuilder &builder) {
  return builder.groupNorm(builder.input(), kRungGroups, true);
}

/// The rungs before these all run on the first set.
Rung rungOfSet(core::KernelSet set) {
  const std::string name(nameOf(set));
  Rung rung = compiledRung(name, "the overlay of the kernel set " + name, normalise);
  std::ranges::fill(rung.program.kernelSets, name);
  return rung;
}

ops::TensorId attendThenSaturate(OpListBuilder &builder) {
  return builder.unary(ops::Pointwise{ops::PointwiseKind::Tanh},
                       builder.attentionBlock(builder.input(), kRungGroups));
}

} // namespace

std::vector<Rung> makeLadder() {
  std::vector<Rung> ladder = {
      makeDmaRung(),
      makeCopyRung(),
      makeConvertRung(),
      compiledRung("matmul", "the matrix unit, the weights' routes, looping DMAs and their resets",
                   [](OpListBuilder &builder) {
                     return builder.conv(builder.convert(builder.input()), kRungImage.back(), 1);
                   }),
      compiledRung("convolution", "padding, and block streams that start off their alignment",
                   [](OpListBuilder &builder) {
                     return builder.conv(builder.convert(builder.input()), kRungImage.back(), 3);
                   }),
      compiledRung("groupnorm", "moments, fp32 arithmetic, SiLU, results passed between jobs",
                   normalise),
      compiledRung("attention", "transposes, the exponential, the running softmax",
                   [](OpListBuilder &builder) {
                     return builder.attentionBlock(builder.input(), kRungGroups);
                   }),
  };
  for (const core::KernelSet set : std::span(core::kKernelSets).subspan(1))
    ladder.push_back(rungOfSet(set));
  ladder.push_back(compiledRung("switch", "two overlays in turn, with the same host buffers",
                                attendThenSaturate));
  return ladder;
}

} // namespace npuvae::tool
