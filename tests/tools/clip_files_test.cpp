#include "runtime/work_folders.h"
#include "tests/support/throws_error.h"
#include "tools/common/clip_reader.h"
#include "tools/common/clip_writer.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

namespace npuvae::tool {
namespace {

namespace fs = std::filesystem;
using test::throwsError;
using testing::ElementsAre;

constexpr PixelRange kLevels{0, 255};

class ClipFiles : public testing::Test {
protected:
  fs::path at(const char *name) const { return folder_.path() / name; }

  std::vector<std::string> names() const {
    std::vector<std::string> found;
    for (const fs::directory_entry &entry : fs::directory_iterator(folder_.path()))
      found.push_back(entry.path().filename());
    std::ranges::sort(found);
    return found;
  }

  /// Five frames in which no two values are the same.
  static FloatArray clip() {
    FloatArray counted{{1, 3, 5, 2, 4}, std::vector<float>(120)};
    std::iota(counted.values.begin(), counted.values.end(), 0.0F);
    return counted;
  }

  /// One frame and then four, as a causal decoder gives them.
  void write(const char *name) const {
    ClipWriter writer(at(name), {clip().shape, kLevels});
    writer.write(ClipReader(clip()).read(0, 1).values);
    writer.write(ClipReader(clip()).read(1, 4).values);
    writer.finish();
  }

private:
  runtime::TemporaryFolder folder_;
};

TEST_F(ClipFiles, NpyHasTheFramesAsAnInnerAxis) {
  write("out.npy");
  const FloatArray whole = parseNpy(asText(readFile(at("out.npy"))));
  EXPECT_EQ(whole.shape, clip().shape);
  EXPECT_EQ(whole.values, clip().values);
  const std::vector<float> last = ClipReader(at("out.npy"), kLevels).read(4, 1).values;
  EXPECT_THAT((std::array{last[0], last[8], last[23]}), ElementsAre(32, 72, 119));
}

TEST_F(ClipFiles, NumberedPngsAreReadBackFromZeroOrOne) {
  write("out_%02d.png");
  EXPECT_THAT(names(),
              ElementsAre("out_00.png", "out_01.png", "out_02.png", "out_03.png", "out_04.png"));
  EXPECT_THAT(ClipReader(at("out_%02d.png"), kLevels).read(0, 5).values,
              testing::Pointwise(testing::FloatNear(1e-3F), clip().values));
  fs::remove(at("out_00.png"));
  EXPECT_EQ(ClipReader(at("out_%02d.png"), kLevels).frames(), 4);
  fs::remove(at("out_01.png"));
  EXPECT_THAT([&] { ClipReader(at("out_%02d.png"), kLevels); }, throwsError("to start the clip"));
}

TEST_F(ClipFiles, Y4mHasTheColourBarsOfBt601) {
  ClipWriter writer(at("out.y4m"), {{1, 3, 1, 1, 5}, {-1, 1}, FrameRate::parse("12.5")});
  // White that is too bright, black, red, green and blue.
  writer.write(std::vector<float>{2, -1, 1, -1, -1, 2, -1, -1, 1, -1, 2, -1, -1, -1, 1});
  writer.finish();
  const std::vector<uint8_t> samples = {235, 16,  81,  145, 41,  128, 128, 90,
                                        54,  240, 128, 128, 240, 34,  110};
  EXPECT_EQ(asText(readFile(at("out.y4m"))),
            "YUV4MPEG2 W5 H1 F25:2 Ip A1:1 C444 XCOLORRANGE=LIMITED\nFRAME\n" +
                std::string(samples.begin(), samples.end()));
}

TEST_F(ClipFiles, AnUnfinishedClipLeavesWhatWasThere) {
  for (const char *name : {"out.npy", "out.y4m", "out_0.png"})
    writeFile(at(name), asBytes("before"));
  for (const char *name : {"out.npy", "out.y4m", "out.png"}) {
    ClipWriter writer(at(name), {clip().shape, kLevels});
    writer.write(ClipReader(clip()).read(0, 4).values);
    EXPECT_THAT([&] { writer.finish(); }, throwsError("after 4 of its 5 frames"));
  }
  EXPECT_THAT(names(), ElementsAre("out.npy", "out.y4m", "out_0.png"));
  for (const std::string &name : names())
    EXPECT_EQ(asText(readFile(at(name.c_str()))), "before");
}

TEST_F(ClipFiles, RefusesWhatAFormatCannotHold) {
  EXPECT_THAT([&] { clipPaths("out.y4m", {1, 4, 5, 2, 4}); }, throwsError("1 or 3 channels"));
  EXPECT_THAT([&] { clipPaths("out.png", {2, 3, 5, 2, 4}); }, throwsError("one clip"));
  ClipWriter writer(at("out.y4m"), {{1, 1, 1, 1, 1}, kLevels});
  EXPECT_THAT([&] { writer.write(std::array{NAN}); }, throwsError("NaN"));
  for (const char *rate : {"", "0", "-3", "1/0", "24fps", ".", "1.2.3", "1e9"})
    EXPECT_THAT([&] { FrameRate::parse(rate); }, throwsError("--fps")) << rate;
}

} // namespace
} // namespace npuvae::tool
