// What the xrt back end owes its users beyond the conformance suite.
#include "compiler/driver/compile.h"
#include "device/transaction.h"
#include "tests/meta/fixtures.h"
#include "tests/runtime/status_matcher.h"
#include "tests/xrt/pretend_npu.h"

#include <npuvae/npuvae.hpp>

namespace npuvae {
namespace {

using test::failsWith;
using testing::Each;
using testing::HasSubstr;

class XrtBackend : public test::InFolder {
protected:
  XrtBackend() {
    test::pretendNpu(folder);
    contents.device = compiler::compileOpList(contents.opList).deviceProgram;
    meta::writeBundle(bundle, contents);
  }

  static meta::BundleContents attentionBetweenCurves() {
    const Shape shape = {1, 4, 8, 32};
    const ops::Pointwise tanh{ops::PointwiseKind::Tanh};
    test::OpListBuilder builder(shape, 1);
    const ops::TensorId mixed = builder.attentionBlock(builder.unary(tanh, builder.input()), 4);
    ops::OpList list = builder.finish(builder.unary(tanh, mixed));
    return {meta::ModelInterface::of(list, meta::Layout::ChannelsLast), list,
            compiler::compileOpList(list).deviceProgram};
  }

  static void inject(const char *fault) { setenv("XRT_DOUBLE_FAULT", fault, 1); }

  static std::vector<float> decode(Decoder &decoder) {
    std::vector<float> latent(decoder.input().elementCount), picture(decoder.output().elementCount);
    for (size_t index = 0; index < latent.size(); ++index)
      latent[index] = static_cast<float>(index % 7) - 3;
    decoder.decode(latent, picture);
    return picture;
  }

  std::vector<float> decodeOn(Backend backend) const {
    Decoder decoder(bundle, {backend});
    return decode(decoder);
  }

  /// Asked for by name it is an error; Auto takes the CPU and keeps the reason.
  void expectUnavailable(const char *reason) const {
    EXPECT_THAT([&] { Decoder(bundle, {Backend::Xrt}); },
                failsWith(Status::BackendUnavailable, reason));
    const Decoder decoder(bundle);
    EXPECT_EQ(decoder.backend(), Backend::Cpu);
    EXPECT_THAT(decoder.fallbackReason(), HasSubstr(reason));
  }

  void useOverlay(std::string_view text) const {
    writeFile(folder / "overlay.xclbin", asBytes(text));
  }

  meta::BundleContents contents = test::smallDecoder();
  const std::filesystem::path bundle = folder / "bundle";
};

TEST_F(XrtBackend, IsAutosChoiceAndGivesTheSimulatorsBits) {
  Decoder decoder(bundle);
  EXPECT_EQ(decoder.backend(), Backend::Xrt);
  EXPECT_EQ(decoder.fallbackReason(), "");
  EXPECT_EQ(decode(decoder), decodeOn(Backend::Sim));
}

// NOLINTBEGIN(bugprone-unchecked-optional-access): the fixture has compiled the program.
TEST_F(XrtBackend, SubmitsEveryRunInOrder) {
  const std::vector<float> expected = decodeOn(Backend::Xrt);
  auto &streams = contents.device->streams;
  streams.insert(streams.begin(), device::TransactionWriter().finish());
  contents.device->kernelSets.emplace_back(contents.device->kernelSets.back());
  meta::writeBundle(bundle, contents);
  EXPECT_EQ(decodeOn(Backend::Xrt), expected);

  device::TransactionWriter waitsForEver;
  waitsForEver.append(device::waitForLock({0, 2}, 0, 1));
  streams.push_back(waitsForEver.finish());
  contents.device->kernelSets.emplace_back("curves");
  meta::writeBundle(bundle, contents);
  EXPECT_THAT([&] { decodeOn(Backend::Xrt); }, failsWith(Status::BackendFailed, "run 3 of 3"));
}

TEST_F(XrtBackend, SwitchesOverlaysBetweenRunsAndKeepsScratch) {
  contents = attentionBetweenCurves();
  ASSERT_THAT(contents.device->kernelSets, testing::ElementsAre("curves", "attention", "curves"));
  meta::writeBundle(bundle, contents);
  const std::vector<float> expected = decodeOn(Backend::Sim);
  Decoder decoder(bundle, {Backend::Xrt});
  EXPECT_EQ(decode(decoder), expected);
  inject("timeout");
  EXPECT_THAT([&] { decode(decoder); }, failsWith(Status::BackendFailed, "timed out"));
  inject("");
  EXPECT_EQ(decode(decoder), expected);
}

TEST_F(XrtBackend, BindsEachRunToItsOwnStretchesOfTheScratch) {
  const Shape shape = {1, 24, 40, 32};
  test::OpListBuilder builder(shape, 1);
  const ops::OpList list =
      builder.finish(builder.attentionBlock(builder.residualBlock(builder.input(), 64, 8), 8));
  const compiler::ArrayLimits limits{.runSeconds = 1e-9, .argumentBytes = 96 << 10};
  contents = {meta::ModelInterface::of(list, meta::Layout::ChannelsLast), list,
              compiler::compileOpList(list, {.limits = limits}).deviceProgram};
  ASSERT_THAT(contents.device->bindings, testing::Contains(testing::SizeIs(testing::Ge(4))));
  meta::writeBundle(bundle, contents);
  EXPECT_EQ(decodeOn(Backend::Xrt), decodeOn(Backend::Sim));
}

TEST_F(XrtBackend, RefusesBindingsThatAreNotSane) {
  using enum overlay::Argument;
  const std::vector<device::Binding> usual = contents.device->argumentsOf(0);
  const auto expectRefusal = [&](std::vector<std::vector<device::Binding>> bindings,
                                 const char *reason) {
    contents.device->bindings = std::move(bindings);
    meta::writeBundle(bundle, contents);
    expectUnavailable(reason);
  };
  expectRefusal({usual, usual}, "has 1 runs and bindings for 2");
  expectRefusal({std::vector<device::Binding>(6)}, "a run has 6 arguments");
  expectRefusal({{{Scratch, 64}}}, "starts at byte 64 of the scratch");
  expectRefusal({{{Scratch, 1 << 30}}}, "where no page of it starts");
  expectRefusal({{{Input}, {Output}, {Scratch, 4096}, {Weights}}}, "is not safe to run");
}

TEST_F(XrtBackend, TakesMoreInstructionsThanTheDriversHeapHolds) {
  const std::vector<float> expected = decodeOn(Backend::Xrt);
  device::TransactionWriter filler;
  const device::BlockWrite wholeMemtile{device::Tile{0, 1}.address(0),
                                        std::vector<uint32_t>(128 << 10)};
  while (filler.sizeInBytes() < device::kInstructionHeapBytes / 4)
    filler.append(wholeMemtile);
  contents.device->streams.insert(contents.device->streams.begin(), 4, filler.finish());
  contents.device->kernelSets.resize(5, std::string(contents.device->kernelSets.front()));
  meta::writeBundle(bundle, contents);
  EXPECT_EQ(decodeOn(Backend::Xrt), expected);
}

TEST_F(XrtBackend, RunsEachStreamOnTheSetThatTheBundleNames) {
  contents = attentionBetweenCurves();
  contents.device->kernelSets[1] = "gates";
  meta::writeBundle(bundle, contents);
  for (const Backend backend : {Backend::Xrt, Backend::Sim})
    EXPECT_THAT([&] { decodeOn(backend); }, failsWith(Status::BackendFailed, "missing kernel"));
}

TEST_F(XrtBackend, NeedsAKnownSetForEachRun) {
  contents.device->kernelSets = {"unheard-of"};
  meta::writeBundle(bundle, contents);
  expectUnavailable("there is no kernel set \"unheard-of\"");
  contents.device->kernelSets.clear();
  meta::writeBundle(bundle, contents);
  expectUnavailable("has 1 runs and names 0 kernel sets");
}

TEST_F(XrtBackend, HandsOverNoStreamThatLeavesItsBuffers) {
  contents.device->scratchBytes /= 2;
  meta::writeBundle(bundle, contents);
  expectUnavailable("stream 0 is not safe to run: descriptor");
}

TEST_F(XrtBackend, RefusesABundleWithoutStreams) {
  meta::writeBundle(bundle, test::smallDecoder());
  expectUnavailable("too wide");
}
// NOLINTEND(bugprone-unchecked-optional-access)

TEST_F(XrtBackend, WithoutAnNpuAutoHasNothingToSay) {
  std::filesystem::remove_all(folder / "sys");
  inject("no-device");
  EXPECT_THAT([&] { Decoder(bundle, {Backend::Xrt}); },
              failsWith(Status::BackendUnavailable, "no NPU found: XRT 2.25 lists no device"));
  EXPECT_EQ(Decoder(bundle).fallbackReason(), "");
}

TEST_F(XrtBackend, RefusesAnotherGeneration) {
  test::pretendNpu(folder, "0x1502");
  expectUnavailable("first-generation");
  test::pretendNpu(folder, "0x17f1");
  expectUnavailable("newer than XDNA2");
}

TEST_F(XrtBackend, RefusesAnOverlayThatIsNotTheBundles) {
  useOverlay("// kernel: MLIR_AIE");
  expectUnavailable("holds [MLIR_AIE], but the streams need npuvae_xdna2");
  useOverlay("// kernel: " + overlay::kernelName(core::KernelSet::Curves));
  expectUnavailable("_curves], but the streams need");
  useOverlay("junk");
  expectUnavailable("cannot read the overlay");
  std::filesystem::remove(folder / "overlay.xclbin");
  expectUnavailable("overlay.xclbin is missing; build it with");
}

TEST_F(XrtBackend, NeedsOnlyTheOverlaysThatTheBundleRunsOn) {
  writeFile(folder / "overlay-gates.xclbin", asBytes("junk"));
  std::filesystem::remove(folder / "overlay-curves.xclbin");
  EXPECT_EQ(decodeOn(Backend::Xrt), decodeOn(Backend::Sim));
  meta::writeBundle(bundle, attentionBetweenCurves());
  expectUnavailable("overlay-curves.xclbin is missing; build it with");
}

TEST_F(XrtBackend, NamesAMissingOrForeignPlugin) {
  setenv("NPUVAE_XRT_PLUGIN", (folder / "absent.so").c_str(), 1);
  expectUnavailable("absent.so is missing");
  setenv("NPUVAE_XRT_PLUGIN", NPUVAE_OVERLAY_TEXT, 1);
  expectUnavailable("does not load");
}

TEST_F(XrtBackend, ReportsWhatFailsAsItOpens) {
  for (const auto &[fault, reason] : {std::pair{"no-device", "does not list an XDNA2 NPU"},
                                      {"context", "cannot load the overlay"},
                                      {"buffer", "cannot allocate a buffer"},
                                      {"instructions", "bytes of instructions"},
                                      {"sync", "cannot synchronise"}}) {
    SCOPED_TRACE(fault);
    inject(fault);
    expectUnavailable(reason);
  }
}

TEST_F(XrtBackend, WaitsOnAfterASignal) {
  inject("signal");
  EXPECT_EQ(decodeOn(Backend::Xrt), decodeOn(Backend::Sim));
}

TEST_F(XrtBackend, CanBeCancelledDuringItsOnlyRun) {
  Decoder decoder(bundle);
  std::vector<float> latent(decoder.input().elementCount),
      picture(decoder.output().elementCount, 7);
  const std::stop_source stop;
  const DecodeOptions options{.progress =
                                  [&](double fraction) {
                                    if (fraction > 0)
                                      stop.request_stop();
                                  },
                              .stopToken = stop.get_token()};
  EXPECT_THAT([&] { decoder.decode(latent, picture, options); },
              failsWith(Status::Cancelled, "cancelled"));
  EXPECT_THAT(picture, Each(7));
}

TEST_F(XrtBackend, ReportsARunThatFailsAndThenWorksAsBefore) {
  Decoder decoder(bundle);
  const std::vector<float> expected = decode(decoder), latent(decoder.input().elementCount);
  for (const auto &[fault, reason] : {std::pair{"timeout", "timed out"},
                                      {"abort", "aborted"},
                                      {"error", "reported an error"},
                                      {"sync", "cannot synchronise"}}) {
    SCOPED_TRACE(fault);
    inject(fault);
    std::vector<float> picture(expected.size(), 7);
    EXPECT_THAT([&] { decoder.decode(latent, picture); }, failsWith(Status::BackendFailed, reason));
    EXPECT_THAT(picture, Each(7));
    inject("");
    EXPECT_EQ(decode(decoder), expected);
  }
}

} // namespace
} // namespace npuvae
