#pragma once

#include "meta/bundle/bundle.h"
#include "support/files.h"
#include "tests/support/op_list_builder.h"
#include "tests/support/throws_error.h"

#include <gmock/gmock.h>

namespace npuvae::test {

/// Gives each test an empty folder.
class InFolder : public testing::Test {
protected:
  InFolder() { std::filesystem::create_directory(folder); }

  Staging staging{std::filesystem::path(testing::TempDir()) / "npuvae-test"};
  std::filesystem::path folder = staging.path();
};

/// The Stable Diffusion architecture in small, from 1x3x5x4 to 1x6x10x3, for the cpu only.
inline meta::BundleContents smallDecoder(uint32_t seed = 1) {
  OpListBuilder builder({1, 3, 5, 4}, seed);
  ops::TensorId x = builder.conv(builder.convert(builder.input(), 12), 4, 1);
  x = builder.conv(builder.convert(x, 12), 16, 3);
  x = builder.attentionBlock(builder.residualBlock(x, 16, 4), 4);
  x = builder.conv(builder.convert(builder.upsample(x)), 3, 3);
  const ops::OpList list = builder.finish(x);
  return {meta::ModelInterface::of(list, meta::Layout::ChannelsFirst), list, {}, "too wide"};
}

} // namespace npuvae::test
