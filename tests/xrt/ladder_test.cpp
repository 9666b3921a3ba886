// The self-test must not pass on an NPU on which a decode goes wrong, so its rungs must ask of the
// hardware all that decoders do.
#include "compiler/driver/compile.h"
#include "compiler/import/onnx/sources.h"
#include "device/kernel_sets.h"
#include "device/kernel_table.h"
#include "runtime/sim/features.h"
#include "support/files.h"
#include "tests/meta/fixtures.h"
#include "tests/support/op_cases.h"
#include "tests/xrt/pretend_npu.h"
#include "tools/doctor/self_test.h"

#include <gmock/gmock.h>

namespace npuvae::test {
namespace {

namespace fs = std::filesystem;
using compiler::CompileOptions;

const fs::path kSource = NPUVAE_SOURCE_DIR;
const fs::path kExports = kSource / "tests/frontend/exports";

std::vector<std::string> featuresWithoutARung(const compiler::CompiledModel &model) {
  static const sim::Features kOfTheLadder = [] {
    sim::Features features;
    for (const tool::Rung &rung : tool::makeLadder())
      features.merge(sim::featuresOf(rung.program));
    return features;
  }();
  if (!model.deviceProgram)
    return {"no plan: " + model.whyNoDeviceProgram};
  std::vector<std::string> missing;
  std::ranges::set_difference(sim::featuresOf(*model.deviceProgram), kOfTheLadder,
                              std::back_inserter(missing));
  return missing;
}

void expectCovered(const fs::path &model, const CompileOptions &options) {
  EXPECT_THAT(featuresWithoutARung(compiler::compile(importer::OnnxFile(model), options)),
              testing::IsEmpty())
      << model;
}

CompileOptions atSize(int64_t width, int64_t height, CompileOptions options = {}) {
  options.shapes.pictureSize = {width, height};
  return options;
}

using Ladder = InFolder;

TEST_F(Ladder, CoversStableDiffusionAtItsRealSizes) {
  // What a stream asks for does not depend on the weights, so a sparse file of zeros will do.
  const fs::path model = folder / "full_size_graph.onnx";
  writeFile(model, readFile(kExports / model.filename()));
  writeFile(model.string() + ".data", {});
  fs::resize_file(model.string() + ".data", 200'000'000);
  expectCovered(model, atSize(512, 512));
  expectCovered(model, atSize(3840, 2160));
}

TEST_F(Ladder, CoversTheOtherFamilies) {
  for (const CompileOptions &options : {CompileOptions{},
                                        {.fusion = compiler::Fusion::None},
                                        {.precision = compiler::Precision::Full}}) {
    expectCovered(kExports / "taesd.onnx", atSize(512, 384, options));
    expectCovered(kExports / "sd_torchscript_14.onnx", atSize(200, 136, options));
    expectCovered(kExports / "sd_encoder.onnx", atSize(256, 256, options));
    expectCovered(kExports / "flux.onnx", atSize(256, 256, options));
    expectCovered(kSource / "samples/sample_decoder.onnx", options);
  }
}

TEST_F(Ladder, CatchesEachKernelOfEachSetAlone) {
  pretendNpu(folder);
  const std::vector<tool::Rung> ladder = tool::makeLadder();
  for (const core::KernelSet set : core::kKernelSets) {
    for (const core::KernelInfo &kernel : core::kKernels) {
      const auto rung = std::ranges::find(ladder, fmt::format("{}/{}", nameOf(set), kernel.name),
                                          &tool::Rung::name);
      ASSERT_EQ(rung != ladder.end(), (core::setsThatHold(kernel.opcode) & only(set)) != 0);
      if (rung == ladder.end())
        continue;
      // An NPU on which one core leaves the kernel out must not pass.
      setenv("XRT_DOUBLE_FAULT", fmt::format("wrong-kernel:{}", kernel.name).c_str(), 1);
      EXPECT_THAT(
          climb(*rung, runtime::BackendKind::Xrt).verdict,
          testing::AnyOf(tool::RungResult::Verdict::Differs, tool::RungResult::Verdict::Failed))
          << rung->name;
    }
  }
}

TEST_F(Ladder, CoversEveryOp) {
  for (const auto &kinds : {opCaseKinds(), generalOpCaseKinds()})
    for (const std::string &kind : kinds)
      EXPECT_THAT(featuresWithoutARung(compiler::compileOpList(makeOpCase(kind, 0).list)),
                  testing::IsEmpty())
          << kind;
}

} // namespace
} // namespace npuvae::test
