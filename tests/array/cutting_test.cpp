// Only large pictures have layers cut over runs, a scratch that no offset spans, and rows in
// panels. These tests lower the limits until small ones have them too.
#include "compiler/dialect/array/array.h"
#include "compiler/dialect/dd/op_list_conversion.h"
#include "compiler/dialect/tile/describe.h"
#include "compiler/driver/compile_device.h"
#include "device/register_map.h"
#include "device/transaction.h"
#include "runtime/sim/cycle_model.h"
#include "runtime/sim/simulator.h"
#include "support/integer_math.h"
#include "tests/array/random_decoder.h"
#include "tests/array/simulated.h"
#include "tests/support/op_list_builder.h"
#include "tests/support/throws_error.h"

#include <numeric>

namespace npuvae::test {
namespace {

using compiler::ArrayLimits;

/// No round is so short, so each has a run to itself.
constexpr double kNoTime = 1e-9;

device::DeviceProgram compileWithin(const ArrayLimits &limits, const ops::OpList &list) {
  compiler::CompiledModel compiled = compiler::compileOpList(list, {.limits = limits});
  if (!compiled.deviceProgram)
    throw Error("{}", compiled.whyNoDeviceProgram);
  return safeForAnNpu(std::move(*compiled.deviceProgram));
}

int64_t thirdOfTheScratch(const ops::OpList &list) {
  return roundUp(compileWithin({}, list).scratchBytes / 3 + 1, device::kBindingAlignment);
}

testing::AssertionResult isRight(const device::DeviceProgram &program, const OpCase &opCase) {
  return matchesReference([&](const ops::OpList &list) { return simulate(program, list); }, opCase,
                          {.activationUlps = 2});
}

std::vector<Bf16> resultOf(const device::DeviceProgram &program, const OpCase &opCase) {
  return decode(*simulate(program, opCase.list), opCase);
}

int64_t layersWith(const device::DeviceProgram &program, std::string_view type,
                   std::string_view tactic) {
  return std::ranges::count_if(program.layerMap.layers, [&](const device::Layer &layer) {
    return layer.type.find(type) != std::string::npos &&
           layer.tactic.find(tactic) != std::string::npos;
  });
}

template <typename Op>
std::vector<Op> allOf(const device::DeviceProgram &program) {
  std::vector<Op> found;
  for (const auto &stream : program.streams)
    for (device::TransactionReader reader(stream); !reader.atEnd();)
      if (const device::Instruction next = reader.next(); std::holds_alternative<Op>(next))
        found.push_back(std::get<Op>(next));
  return found;
}

int64_t longestShimStep(const device::DeviceProgram &program) {
  int64_t words = 0;
  for (const device::BlockWrite &write : allOf<device::BlockWrite>(program)) {
    if (device::Tile::at(write.address).kind() != device::TileKind::Shim)
      continue;
    device::DescriptorWords registers{};
    std::ranges::copy(write.words, registers.begin());
    for (const auto &dimension : device::decode(registers, device::TileKind::Shim).dimensions)
      words = std::max(words, dimension.step);
  }
  return words * device::kWordBytes;
}

/// It grows brighter downwards and to the right, so statistics of a part are not those of the
/// whole.
std::vector<Bf16> slopedInput(const Shape &shape) {
  std::vector<Bf16> input = randomBf16(shape, 2);
  for (int64_t index = 0; index < std::ssize(input); ++index) {
    const int64_t pixel = index / shape[3];
    const int64_t slope = 8 * (pixel / shape[2]) / shape[1] + 8 * (pixel % shape[2]) / shape[2];
    input[index] = Bf16::from(input[index].toFloat() + static_cast<float>(slope) / 2);
  }
  return input;
}

OpCase decoderOf(const Shape &shape, bool attends) {
  constexpr int64_t kGroups = 8;
  OpListBuilder builder(shape, 1);
  ops::TensorId x = builder.residualBlock(builder.input(), 64, kGroups);
  if (attends)
    x = builder.attentionBlock(x, kGroups);
  x = builder.conv(builder.convert(builder.upsample(x)), 64, 3);
  x = builder.conv(builder.groupNorm(x, kGroups, true, kToBfp16), 3, 3);
  return {builder.finish(x), slopedInput(shape), true};
}

TEST(LayersOverRuns, KeepGlobalNormsAndWholeAttention) {
  const OpCase decoder = decoderOf({1, 37, 45, 32}, true);
  const device::DeviceProgram program = compileWithin({.runSeconds = kNoTime}, decoder.list);
  EXPECT_GT(layersWith(program, "attend", "part"), 1);
  EXPECT_GT(layersWith(program, "moments", "part"), 1);
  EXPECT_EQ(program.streams.size(), program.layerMap.layers.size());
  EXPECT_TRUE(isRight(program, decoder));
}

TEST(LayersOverRuns, CountEveryProductOnce) {
  const ops::OpList list = decoderOf({1, 37, 45, 32}, true).list;
  const auto macsWithin = [&](const ArrayLimits &limits) {
    int64_t macs = 0;
    for (const device::Layer &layer : compileWithin(limits, list).layerMap.layers)
      macs += layer.macs;
    return macs;
  };
  EXPECT_EQ(macsWithin({.runSeconds = kNoTime}), macsWithin({}));
}

TEST(LayersOverRuns, AreModelledNoMoreThanAQuarterAboveTheLimit) {
  constexpr double kMilliseconds = 2;
  const device::DeviceProgram program =
      compileWithin({.runSeconds = kMilliseconds / 1000}, decoderOf({1, 96, 130, 32}, true).list);
  EXPECT_GT(layersWith(program, "", "part"), 1);
  for (const sim::Activity &run : sim::modelTiming(program).runs)
    EXPECT_LT(run.milliseconds(), 1.25 * kMilliseconds);
}

TEST(LayersOverRuns, KeepEachRunsInstructionsNearTheLimit) {
  constexpr int64_t kLimit = 300'000;
  const device::DeviceProgram program =
      compileWithin({.runInstructionBytes = kLimit}, decoderOf({1, 37, 45, 32}, true).list);
  EXPECT_GT(program.streams.size(), 1);
  for (const auto &stream : program.streams)
    EXPECT_LT(stream.size(), 1.1 * kLimit);
}

TEST(ScratchOverArguments, KeepsEveryOffsetInReach) {
  const OpCase decoder = decoderOf({1, 37, 45, 32}, true);
  const int64_t reach = thirdOfTheScratch(decoder.list);
  const device::DeviceProgram program = compileWithin({.argumentBytes = reach}, decoder.list);
  ASSERT_EQ(program.bindings.size(), program.streams.size());
  for (size_t run = 0; run < program.streams.size(); ++run)
    for (const auto &patch : allOf<device::PatchAddress>({.streams = {program.streams[run]}}))
      if (program.bindings[run].at(patch.argument).buffer == overlay::Argument::Scratch)
        ASSERT_LT(patch.byteOffset, reach);
  EXPECT_TRUE(std::ranges::any_of(program.layerMap.tensors, [&](const auto &tensor) {
    return tensor.buffer == "scratch" && tensor.bytes > reach;
  }));
  EXPECT_TRUE(isRight(program, decoder));
  EXPECT_NO_THROW(sim::modelTiming(program));
}

TEST(ScratchOverArguments, SaysSoIfFiveAreTooFew) {
  const ops::OpList list = decoderOf({1, 37, 45, 32}, true).list;
  EXPECT_THAT([&] { compileWithin({.argumentBytes = device::kBindingAlignment}, list); },
              throwsError("arguments, and the firmware takes 5"));
}

TEST(RowsInPanels, HaveNoSeamsAndCountEveryPixelOnce) {
  constexpr int64_t kStep = 80 << 10;
  const OpCase decoder = decoderOf({1, 5, 613, 32}, false);
  ASSERT_GT(longestShimStep(compileWithin({}, decoder.list)), kStep);
  const device::DeviceProgram program = compileWithin({.stepBytes = kStep}, decoder.list);
  EXPECT_GT(layersWith(program, "moments", "panels"), 0);
  EXPECT_LE(longestShimStep(program), kStep);
  EXPECT_TRUE(isRight(program, decoder));
}

TEST(RowsInPanels, LieWhereTheLayerMapSays) {
  constexpr int64_t kWidth = 700;
  OpListBuilder builder({1, 3, kWidth, 32}, 1);
  const ops::TensorId between = builder.conv(builder.convert(builder.input()), 128, 1);
  const ops::OpList list = builder.finish(builder.conv(builder.convert(between), 32, 3));
  const auto lastRowWithin = [&](const ArrayLimits &limits, bool hasPanels) {
    device::DeviceProgram program = compileWithin(limits, list);
    std::vector<Bf16> input = randomBf16({program.bytesOf(overlay::Argument::Input) / 2}, 2);
    std::vector<std::byte> output(program.bytesOf(overlay::Argument::Output)),
        scratch(program.scratchBytes);
    sim::Simulator(core::KernelSet::Attention,
                   {std::as_writable_bytes(std::span(input)), output, scratch, program.weights}, 2)
        .run(program.streams.at(0));
    const auto &tensor = program.layerMap.tensors[program.layerMap.layers.back().inputs.front()];
    const device::Placement place = tensor.placement.value_or(device::Placement{});
    EXPECT_EQ(place.panelColumns > 0, hasPanels);
    const int64_t pixelBytes = schedule::pixelBytes(
        tensor.format == "bf16" ? schedule::Format::Bf16 : schedule::Format::Bfp16);
    std::vector<std::byte> row;
    for (int64_t pixel = 0; pixel < kWidth; pixel += schedule::kQuadPixels)
      std::copy_n(&scratch.at(tensor.offset + place.firstByte + 2 * place.rowBytes +
                              place.shiftOf(pixel) + pixel * pixelBytes),
                  schedule::kQuadPixels * pixelBytes, std::back_inserter(row));
    return row;
  };
  EXPECT_EQ(lastRowWithin({.stepBytes = 80 << 10}, true), lastRowWithin({}, false));
}

/// Three channels with seven taps are unfolded into rows that are five times as long.
TEST(RowsInPanels, TakeASignalAsLongAsItsInputMayBe) {
  const auto signalOf = [](int64_t samples) {
    const Shape shape = {1, 1, samples, 3};
    OpListBuilder builder(shape, 1);
    const ops::ConvGeometry geometry{{1, 1, 1, 0, 0}, {7, 1, 1, 3, 3}, 1, 3, 3};
    return OpCase{builder.finish(builder.conv(builder.convert(builder.input(), 5), geometry)),
                  randomBf16(shape, 2), true};
  };
  const OpCase signal = signalOf(65'000);
  const device::DeviceProgram program = compileWithin({}, signal.list);
  EXPECT_GT(layersWith(program, "", "panels"), 0);
  EXPECT_TRUE(isRight(program, signal));
  EXPECT_THAT([&] { compileWithin({}, signalOf(66'000).list); }, throwsError("a row of its"));
}

/// Only moments are summed in another order.
TEST(Cutting, ChangesNoBitWithoutANorm) {
  const Shape shape = {1, 9, 500, 32};
  OpListBuilder builder(shape, 1);
  const ops::TensorId wide = builder.conv(builder.convert(builder.input()), 96, 3);
  const ops::TensorId sum = builder.add(builder.conv(builder.convert(wide), 96, 3), wide);
  const ops::TensorId spread = builder.depthToSpace(sum, {2, 2});
  const ops::ConvGeometry strided{{3, 2, 1, 1, 1}, {3, 2, 1, 1, 1}, 1, 24, 8};
  const OpCase model{builder.finish(builder.conv(builder.convert(spread), strided)),
                     randomBf16(shape, 2)};
  const device::DeviceProgram cut = compileWithin({.runSeconds = kNoTime,
                                                   .argumentBytes = thirdOfTheScratch(model.list),
                                                   .stepBytes = 64 << 10},
                                                  model.list);
  EXPECT_GT(layersWith(cut, "spread", "panels"), 0);
  EXPECT_GT(layersWith(cut, "unfold", "panels"), 0);
  EXPECT_FALSE(cut.bindings.empty());
  EXPECT_EQ(resultOf(cut, model), resultOf(compileWithin({}, model.list), model));
}

/// A tile that counted twice, or not at all, would move nearly every value.
TEST(Cutting, ChangesANormOnlyWhereAValueRoundsTheOtherWay) {
  const Shape shape = {1, 9, 700, 32};
  OpListBuilder builder(shape, 1);
  const ops::TensorId wide = builder.conv(builder.convert(builder.input()), 128, 1);
  const ops::TensorId normal = builder.groupNorm(wide, 8, false, kToBfp16);
  const OpCase model{builder.finish(builder.conv(normal, 32, 1)), slopedInput(shape)};
  const std::vector<Bf16> whole = resultOf(compileWithin({}, model.list), model);
  for (const auto &[limits, tactic] : {std::pair(ArrayLimits{.runSeconds = kNoTime}, "part"),
                                       {ArrayLimits{.stepBytes = 80 << 10}, "panels"}}) {
    const device::DeviceProgram program = compileWithin(limits, model.list);
    EXPECT_GT(layersWith(program, "moments", tactic), 0);
    const std::vector<Bf16> cut = resultOf(program, model);
    const size_t same = std::inner_product(cut.begin(), cut.end(), whole.begin(), size_t{0},
                                           std::plus(), std::equal_to());
    EXPECT_GT(same, 0.98 * static_cast<double>(whole.size())) << tactic;
  }
}

/// 263 tiles in a line, which only a strip of one would divide.
TEST(Strips, LeaveARestWhereTheirLineIsPrime) {
  for (const Shape &shape : {Shape{1, 4 * 263, 31, 32}, Shape{1, 3, 32 * 263 - 1, 32}}) {
    OpListBuilder builder(shape, 1);
    const OpCase norm{builder.finish(builder.groupNorm(builder.input(), 4, false)),
                      randomBf16(shape, 2), true};
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    const mlir::OwningOpRef<mlir::ModuleOp> module = dd::importOpList(norm.list, context);
    mlir::PassManager tiling(&context), lowering(&context);
    compiler::buildTilingPipeline(tiling, compiler::Fusion::Full, nullptr);
    compiler::buildLoweringPipeline(lowering);
    ASSERT_TRUE(succeeded(tiling.run(*module)));
    module.get().walk([&](tile::SweepOp sweep) {
      sweep.setTilingAttr(tile::toAttribute({.rows = 1, .width = 32, .planes = 1}, &context));
    });
    ASSERT_TRUE(succeeded(lowering.run(*module)));
    int scripts = 0;
    module.get().walk([&](array::ScriptOp) { ++scripts; });
    EXPECT_EQ(scripts, 5) << "two for each sweep, and one for the table";
    const std::optional<device::DeviceProgram> program = compiler::emitDeviceProgram(*module);
    EXPECT_TRUE(program && isRight(safeForAnNpu(*program), norm));
  }
}

class CutDecoders : public testing::TestWithParam<uint32_t> {};

TEST_P(CutDecoders, GiveTheRightPicture) {
  const OpCase decoder = makeRandomDecoder(GetParam());
  EXPECT_TRUE(isRight(
      compileWithin({.runSeconds = kNoTime, .argumentBytes = thirdOfTheScratch(decoder.list)},
                    decoder.list),
      decoder));
}

INSTANTIATE_TEST_SUITE_P(Seed, CutDecoders, testing::Range(0U, seedCount(16)));

} // namespace
} // namespace npuvae::test
