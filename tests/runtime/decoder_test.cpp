#include "runtime/decoder.h"
#include "tests/meta/fixtures.h"

#include <cmath>

namespace npuvae::runtime {
namespace {

using test::throwsError;
using testing::ElementsAre;

class DecoderTest : public test::InFolder {
protected:
  /// ReLU of two pixels with three channels.
  Decoder openRelu(bool inputChannelsLast, bool outputChannelsLast,
                   const DecoderOptions &options = {}) {
    const Shape shape = {1, 1, 2, 3};
    test::OpListBuilder builder(shape, 1);
    const auto port = [&](const char *name, bool channelsLast) {
      return meta::Port::of(
          name, shape, channelsLast ? meta::Layout::ChannelsLast : meta::Layout::ChannelsFirst);
    };
    const meta::ModelInterface interface{{port("x", inputChannelsLast)},
                                         {port("y", outputChannelsLast)}};
    meta::writeBundle(
        folder / "bundle",
        {interface,
         builder.finish(builder.unary(ops::Pointwise{ops::PointwiseKind::Relu}, builder.input())),
         std::nullopt, "too wide"});
    return Decoder(folder / "bundle", options);
  }

  std::vector<float> latent = {1, 2, 3, -4, 5, 6};
  std::vector<float> picture = std::vector<float>(6);
};

TEST_F(DecoderTest, KeepsTheModelsLayouts) {
  openRelu(false, false).decode(latent, picture);
  EXPECT_THAT(picture, ElementsAre(1, 2, 3, 0, 5, 6));
  openRelu(false, true).decode(latent, picture);
  EXPECT_THAT(picture, ElementsAre(1, 3, 5, 2, 0, 6));
  openRelu(true, false).decode(latent, picture);
  EXPECT_THAT(picture, ElementsAre(1, 0, 2, 5, 3, 6));
}

TEST_F(DecoderTest, ReportsProgressToTheEnd) {
  double finished = 0;
  openRelu(false, false).decode(latent, picture, [&](double fraction) { finished = fraction; });
  EXPECT_EQ(finished, 1);
}

TEST_F(DecoderTest, AutoIsTheCpuAndANamedBackEndNeverFallsBack) {
  EXPECT_EQ(openRelu(false, false).backend(), BackendKind::Cpu);
  EXPECT_THAT([&] { openRelu(false, false, {BackendKind::Xrt}); }, throwsError("no NPU found"));
  EXPECT_THAT([&] { openRelu(false, false, {BackendKind::Sim}); }, throwsError("too wide"));
}

TEST_F(DecoderTest, RefusesBadBuffers) {
  Decoder decoder = openRelu(false, false);
  EXPECT_THAT([&] { decoder.decode(std::span(latent).first(5), picture); },
              throwsError("the latent has 5 values"));
  EXPECT_THAT([&] { decoder.decode(latent, std::span(picture).first(5)); },
              throwsError("the picture has 5 values"));
  latent[4] = NAN;
  EXPECT_THAT([&] { decoder.decode(latent, picture); }, throwsError("value 4 of the latent"));
}

} // namespace
} // namespace npuvae::runtime
