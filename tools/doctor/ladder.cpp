#include "tools/doctor/ladder.h"

#include "compiler/driver/compile.h"
#include "device/kernel_sets.h"
#include "ops/interpreter.h"
#include "ops/op_list_builder.h"
#include "support/error.h"
#include "tools/doctor/plain_programs.h"
#include "tools/doctor/queues_rung.h"

namespace npuvae::tool {
namespace {

using synthetic::OpListBuilder;

/// Large enough to use every column, and several tiles in each.
const Shape kRungImage = {1, 32, 32, 128};
constexpr int64_t kRungGroups = 32;

/// No tiling divides it.
const Shape kRaggedImage = {1, 43, 37, 32};

Rung compiledRung(std::string name, std::string adds,
                  const std::function<ops::TensorId(OpListBuilder &)> &build,
                  const Shape &image = kRungImage, const compiler::CompileOptions &options = {}) {
  OpListBuilder builder(image, 1);
  compiler::CompiledModel compiled =
      compiler::compileOpList(builder.finish(build(builder)), options);
  if (!compiled.deviceProgram)
    throw Error("the self-test's {} does not compile: {}", name, compiled.whyNoDeviceProgram);
  Rung rung{.name = std::move(name),
            .adds = std::move(adds),
            .program = std::move(*compiled.deviceProgram),
            .inputShape = compiled.interface.inputs[0].shape,
            .outputShape = compiled.interface.outputs[0].shape,
            .input = synthetic::randomBf16(image, 2),
            .values = Values::Bf16};
  ThreadPool pool(0);
  rung.reference = toBf16Parts(reference::interpret(compiled.opList, rung.input, pool)[0].values);
  rung.opList = std::move(compiled.opList);
  return rung;
}

ops::TensorId normalise(OpListBuilder &builder) {
  return builder.groupNorm(builder.input(), kRungGroups, true);
}

bool hasGroupNorm(core::KernelSet set) {
  return (core::setsThatHold(core::Opcode::NormTable) & only(set)) != 0;
}

ops::TensorId normalisePixels(OpListBuilder &builder) {
  const ops::TensorId normal = builder.unary(ops::PixelNorm{1e-6F, false}, builder.input());
  return builder.unary(ops::Pointwise{ops::PointwiseKind::Silu}, builder.affine(normal));
}

/// The rungs before these all run on the first set.
Rung rungOfSet(core::KernelSet set) {
  const std::string name(nameOf(set));
  Rung rung = compiledRung(name, "the overlay of the kernel set " + name,
                           hasGroupNorm(set) ? normalise : normalisePixels);
  std::ranges::fill(rung.program.kernelSets, name);
  return rung;
}

/// Adds an op that no other set can run.
ops::TensorId specialtyOf(core::KernelSet set, OpListBuilder &builder, ops::TensorId input) {
  switch (set) {
  case core::KernelSet::Attention:
    return builder.attentionBlock(input, kRungGroups);
  case core::KernelSet::Gates:
    return builder.unary(ops::Pointwise{ops::PointwiseKind::Gelu}, input);
  case core::KernelSet::Curves:
    return builder.unary(ops::Pointwise{ops::PointwiseKind::Tanh}, input);
  case core::KernelSet::Pixels:
    return builder.unary(ops::PixelNorm{1e-6F, false}, input);
  }
  __builtin_unreachable();
}

Rung switchRung(core::KernelSet from, core::KernelSet to) {
  return compiledRung(
      "switch", "two overlays in turn, with the same host buffers", [&](OpListBuilder &builder) {
        return specialtyOf(to, builder, specialtyOf(from, builder, builder.input()));
      });
}

ops::TensorId upsampleBetweenConvolutions(OpListBuilder &builder) {
  const ops::TensorId small = builder.conv(builder.convert(builder.input()), 8, 3);
  return builder.conv(builder.upsample(small, synthetic::kToBfp16), 8, 3);
}

ops::TensorId residualBlock(OpListBuilder &builder) {
  return builder.residualBlock(builder.input(), 64, kRungGroups);
}

/// Limits so low that a small picture is cut as a large one is.
Rung cutRung() {
  return compiledRung("runs", "layers cut over several runs, and scratch bound a stretch at a time",
                      residualBlock, {1, 24, 40, 32},
                      {.limits = {.runSeconds = 1e-9, .argumentBytes = 96 << 10}});
}

} // namespace

std::vector<Rung> makeLadder(core::KernelSets sets) {
  std::vector<core::KernelSet> tested;
  std::ranges::copy_if(core::kKernelSets, std::back_inserter(tested),
                       [&](core::KernelSet set) { return (sets & only(set)) != 0; });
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
      compiledRung("ragged", "ragged edges, upsampling, BFP16 passed between jobs",
                   upsampleBetweenConvolutions, kRaggedImage),
      makeQueuesRung(),
      cutRung(),
  };
  // Every set has the kernels of the other rungs.
  std::erase_if(ladder, [&](const Rung &rung) {
    return rung.name == "attention"
               ? tested.front() != core::KernelSet::Attention
               : (rung.name == "groupnorm" || rung.name == "runs") && !hasGroupNorm(tested.front());
  });
  for (Rung &rung : ladder)
    std::ranges::fill(rung.program.kernelSets, nameOf(tested.front()));
  for (const core::KernelSet set : std::span(tested).subspan(1))
    ladder.push_back(rungOfSet(set));
  if (tested.size() > 1)
    ladder.push_back(switchRung(tested.front(), tested.back()));
  for (const core::KernelSet set : tested) {
    for (const core::KernelInfo &kernel : core::kKernels)
      if ((core::setsThatHold(kernel.opcode) & only(set)) != 0)
        ladder.push_back(makeKernelRung(set, kernel));
    ladder.push_back(makeScriptRung(set));
  }
  return ladder;
}

} // namespace npuvae::tool
