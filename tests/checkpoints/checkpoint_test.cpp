// Small checkpoints against what diffusers computed with them, which make_checkpoints.py stored.
#include "compiler/driver/compile.h"
#include "compiler/import/checkpoint/checkpoint.h"
#include "support/safetensors.h"

#include <gmock/gmock.h>

namespace npuvae {
namespace {

using meta::VaePart;

class MadeCheckpoint : public testing::TestWithParam<std::string> {
protected:
  FloatArray stored(const std::string &name) const {
    return listSafetensors(folder + "_results.safetensors").at(name).read();
  }

  FloatArray evaluate(VaePart part, const FloatArray &input) const {
    const bool takesTimestep = GetParam() == "ltx095" && part == VaePart::Decoder;
    const importer::VideoOptions video{.timestep =
                                           takesTimestep ? std::optional(0.05) : std::nullopt};
    const auto outputs = compiler::evaluate(importer::Checkpoint(folder, part, video),
                                            {{input.shape, input.values}}, /*threads=*/1);
    return {outputs[0].shape, outputs[0].values};
  }

  static void expectClose(const FloatArray &actual, const FloatArray &expected, float tolerance) {
    EXPECT_EQ(actual.shape, expected.shape);
    EXPECT_THAT(actual.values, testing::Pointwise(testing::FloatNear(tolerance), expected.values));
  }

  const std::string folder = NPUVAE_SOURCE_DIR "/tests/checkpoints/made/" + GetParam();
};

TEST_P(MadeCheckpoint, DecodesAsDiffusersDoes) {
  expectClose(evaluate(VaePart::Decoder, stored("latent")), stored("decoded"), 1e-4F);
}

TEST_P(MadeCheckpoint, EncodesAsDiffusersDoes) {
  FloatArray expected = stored("encoded");
  if (GetParam() != "taesd" && !GetParam().starts_with("dc_ae")) {
    expectClose(evaluate(VaePart::Distribution, stored("picture")), expected, 1e-4F);
    expected.shape[1] /= 2;
    expected.values.resize(expected.values.size() / 2);
  }
  expectClose(evaluate(VaePart::Encoder, stored("picture")), expected, 1e-4F);
}

TEST_P(MadeCheckpoint, ScalesAsItsPipelineDoes) {
  for (const VaePart part : {VaePart::Decoder, VaePart::Encoder}) {
    const meta::LatentScaling scaling =
        importer::Checkpoint(folder, part).conventions().onlyScaling();
    expectClose(scaling.toOwn(stored("scaled")), stored("latent"), 1e-5F);
    expectClose(scaling.toScaled(stored("latent")), stored("scaled"), 1e-5F);
  }
}

INSTANTIATE_TEST_SUITE_P(All, MadeCheckpoint,
                         testing::Values("sd", "flux1", "flux2", "playground", "taesd", "qwen",
                                         "wan21", "wan22", "ltx", "ltx095", "dc_ae_sana",
                                         "dc_ae_in"),
                         [](const auto &each) { return each.param; });

} // namespace
} // namespace npuvae
