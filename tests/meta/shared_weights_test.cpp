#include "meta/bundle/shared_weights.h"
#include "support/delta.h"
#include "tests/meta/fixtures.h"

#include <random>

namespace npuvae::meta {
namespace {

Bytes randomBytes(size_t count, std::mt19937 &engine) {
  Bytes bytes(count);
  std::ranges::generate(bytes, [&] { return static_cast<std::byte>(engine()); });
  return bytes;
}

/// Pieces of the base in a random order, with a few new bytes before each.
Bytes reordered(const Bytes &base, size_t pieceBytes, std::mt19937 &engine) {
  Bytes target;
  for (size_t count = 0; count < base.size() / pieceBytes; ++count) {
    std::ranges::copy(randomBytes(engine() % 8, engine), std::back_inserter(target));
    std::copy_n(&base[engine() % (base.size() - pieceBytes + 1)], pieceBytes,
                std::back_inserter(target));
  }
  return target;
}

TEST(Delta, GivesBackAnyTarget) {
  std::mt19937 engine(0);
  for (const size_t size : {0, 1, 63, 64, 300, 5000}) {
    const Bytes base = randomBytes(size, engine);
    for (const Bytes &target : {base, Bytes(), Bytes(700), randomBytes(900, engine),
                                reordered(base, 1 + size / 3, engine)})
      EXPECT_EQ(applyDelta(base, makeDelta(base, target)), target) << size;
  }
}

TEST(Delta, IsSmallForReorderedPieces) {
  std::mt19937 engine(0);
  const Bytes base = randomBytes(200'000, engine), target = reordered(base, 2592, engine);
  EXPECT_LT(makeDelta(base, target).size(), target.size() / 50);
}

TEST(Delta, RefusesWhatReachesOutside) {
  std::mt19937 engine(0);
  const Bytes base = randomBytes(5000, engine), delta = makeDelta(base, base);
  EXPECT_THAT([&] { applyDelta(std::span(base).first(4999), delta); },
              test::throwsError("another base"));
  EXPECT_THAT([&] { applyDelta(base, std::span(delta).first(delta.size() - 1)); },
              test::throwsError("cut short"));
}

using SharedWeights = test::InFolder;

TEST_F(SharedWeights, OutliveTheBundleThatHadThemFirst) {
  std::mt19937 engine(0);
  const Bytes first = randomBytes(20'000, engine);
  const std::array weights = {first, reordered(first, 1000, engine), reordered(first, 900, engine)};
  const auto bundle = [&](size_t index) { return folder / std::to_string(index); };
  for (size_t index = 0; index < weights.size(); ++index) {
    BundleContents contents = test::smallDecoder();
    contents.device = {"overlay",           {}, weights[index], 99, {{1, 2, 3, 4, 5, 6}},
                       {{1, 2, 3, 4, 5, 6}}};
    if (index == 0) {
      writeBundle(bundle(index), contents);
      continue;
    }
    writeBundle(bundle(index), contents, bundle(index - 1));
    EXPECT_THAT([&] { writeBundle(bundle(index), contents, bundle(index - 1)); },
                test::throwsError("only a new bundle"));
    EXPECT_TRUE(equivalent(bundle(index) / "meta.bin", bundle(index - 1) / "meta.bin"));
    EXPECT_FALSE(exists(bundle(index) / "weights.bin"));
    remove_all(bundle(index - 1));
    EXPECT_EQ(Bundle(bundle(index)).loadDeviceProgram().weights, weights[index]);
  }
  writeFile(bundle(2) / "weights.base", randomBytes(20'000, engine));
  EXPECT_THAT([&] { return Bundle(bundle(2)); }, test::throwsError("weights.bin"));
}

TEST_F(SharedWeights, AreNotTakenFromABundleWithOthers) {
  const BundleContents contents = test::smallDecoder();
  writeBundle(folder / "other", contents);
  const Bytes own = readFile(folder / "other/meta.bin");
  Bytes changed = own;
  changed.back() ^= std::byte{1};
  writeFile(folder / "other/meta.bin", changed);
  writeBundle(folder / "new", contents, folder / "other");
  EXPECT_EQ(readFile(folder / "new/meta.bin"), own);
}

} // namespace
} // namespace npuvae::meta
