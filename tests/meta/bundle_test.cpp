#include "support/json.h"
#include "tests/meta/fixtures.h"

#include <fstream>
#include <future>

namespace npuvae::meta {
namespace {

namespace fs = std::filesystem;
using test::throwsError;

class BundleTest : public test::InFolder {
protected:
  static BundleContents withStreams(int count) {
    BundleContents contents = test::smallDecoder();
    device::DeviceProgram program{
        "overlay", {}, Bytes(3, std::byte{7}), 99, {{1, 2, 3, 4, 5, 6}}, {{7, 8, 9, 10, 11, 12}}};
    for (int i = 0; i < count; ++i)
      program.streams.emplace_back(4, static_cast<std::byte>(i));
    for (int i = 0; i < count; ++i)
      program.kernelSets.push_back("set " + std::to_string(i));
    contents.device = program;
    return contents;
  }

  void edit(const std::string &file, const std::string &from, const std::string &to) {
    std::string text(asText(readFile(bundle / file)));
    writeFile(bundle / file, asBytes(text.replace(text.find(from), from.size(), to)));
  }

  auto open() {
    return [this] { return Bundle(bundle); };
  }

  ptrdiff_t entriesBeside() { return std::distance(fs::directory_iterator(folder), {}); }

  fs::path bundle = folder / "my décodeur";
};

TEST(Checksum, IsTheStandardCrc32) {
  EXPECT_EQ(checksum(asBytes("123456789")), "cbf43926");
}

TEST_F(BundleTest, GivesBackWhatWasWritten) {
  const BundleContents contents = withStreams(12);
  writeBundle(bundle, contents);
  const Bundle opened(bundle);
  EXPECT_EQ(opened.interface(), contents.interface);
  EXPECT_EQ(opened.loadOpList().ops.size(), contents.opList.ops.size());
  EXPECT_TRUE(opened.loadDeviceProgram() == contents.device);
}

TEST_F(BundleTest, SaysWhyItHasNoDeviceProgram) {
  writeBundle(bundle, test::smallDecoder());
  EXPECT_THAT([&] { Bundle(bundle).loadDeviceProgram(); }, throwsError("only: too wide"));
}

TEST_F(BundleTest, NamesADamagedOrMissingFile) {
  for (const char *name : {"meta.json", "meta.bin", "weights.bin", "insts/0001.bin"}) {
    writeBundle(bundle, withStreams(2));
    Bytes bytes = readFile(bundle / name);
    bytes.back() ^= std::byte{1};
    writeFile(bundle / name, bytes);
    EXPECT_THAT(open(), throwsError(fmt::format("{} does not match its checksum", name)));
    fs::remove(bundle / name);
    EXPECT_THAT(open(), throwsError(fmt::format("{} is missing", name)));
  }
}

TEST_F(BundleTest, NoticesAChangedManifest) {
  writeBundle(bundle, withStreams(1));
  edit(kManifestFile, "\"scratch_bytes\": 99", "\"scratch_bytes\": 98");
  EXPECT_THAT(open(), throwsError("manifest.json: it does not match its checksum"));
}

TEST_F(BundleTest, OnlyASimpleInterfaceKeepsTheFirstFormat) {
  BundleContents contents = withStreams(1);
  writeBundle(bundle, contents);
  EXPECT_EQ(readJsonFile(bundle / kManifestFile)["format_version"], 1);

  Port &output = contents.interface.outputs[0];
  output.shape = {3, 10, 6};
  output.layout = Layout::Other;
  output.view = View({{3, 1}, {10, 3}, {6, 30}});
  output.elementType = ElementType::Uint8;
  output.rounds = true;
  writeBundle(bundle, contents);
  EXPECT_EQ(readJsonFile(bundle / kManifestFile)["format_version"], 2);
  EXPECT_EQ(Bundle(bundle).interface(), contents.interface);
}

TEST_F(BundleTest, BindingsNeedTheSecondFormat) {
  using enum overlay::Argument;
  BundleContents contents = withStreams(2);
  if (contents.device)
    contents.device->bindings = {{{Input}, {Scratch, int64_t{5} << 30}}, {{Weights}, {Output}}};
  writeBundle(bundle, contents);
  const Json manifest = readJsonFile(bundle / kManifestFile);
  EXPECT_EQ(manifest["format_version"], 2);
  EXPECT_EQ(manifest["device"]["bindings"][0]["arguments"][1].dump(),
            R"({"buffer":"scratch","first_byte":5368709120})");
  EXPECT_EQ(Bundle(bundle).interface(), contents.interface);
  EXPECT_TRUE(Bundle(bundle).loadDeviceProgram() == contents.device);
}

TEST_F(BundleTest, RefusesAViewThatMissesOrLeavesItsTensor) {
  for (const View::Digits &digits :
       {View::Digits{{180, 2}}, {{90, 1}}, {{3, 1}, {60, 1}}, {{360, 1}}}) {
    BundleContents contents = withStreams(1);
    contents.interface.outputs[0].layout = Layout::Other;
    contents.interface.outputs[0].view = View(digits);
    writeBundle(bundle, contents);
    EXPECT_THAT(open(), throwsError("is no view of its stored shape"));
  }
}

TEST_F(BundleTest, ANewerFormatSaysSo) {
  writeBundle(bundle, withStreams(1));
  edit(kManifestFile, "\"format_version\": 1", "\"format_version\": 3");
  EXPECT_THAT(open(), throwsError("format version 3"));
}

TEST_F(BundleTest, ReplacingDropsOldStreamsAndKeepsTheUsersFiles) {
  writeBundle(bundle, withStreams(3));
  writeFile(bundle / "pictures/cat.png", asBytes("cat"));
  writeBundle(bundle / "", withStreams(1));
  EXPECT_FALSE(fs::exists(bundle / "insts/0001.bin"));
  EXPECT_EQ(asText(readFile(bundle / "pictures/cat.png")), "cat");
  EXPECT_EQ(Bundle(bundle).loadDeviceProgram().streams.size(), 1);
  EXPECT_EQ(entriesBeside(), 1);
}

TEST_F(BundleTest, FilesSavedDuringAnUpdateStay) {
  writeBundle(folder / "next", withStreams(1));
  writeBundle(bundle, withStreams(2));
  std::ofstream stillOpen(bundle / "log.txt");
  replaceBundleFiles(bundle, [&](const fs::path &staging) {
    fs::copy(folder / "next", staging, fs::copy_options::recursive);
    writeFile(bundle / "insts/7.bin", asBytes("mine"));
  });
  stillOpen << "later" << std::flush;
  EXPECT_EQ(asText(readFile(bundle / "insts/7.bin")), "mine");
  EXPECT_EQ(asText(readFile(bundle / "log.txt")), "later");
  EXPECT_EQ(Bundle(bundle).loadDeviceProgram().streams.size(), 1);
}

TEST_F(BundleTest, RefusesToTakeTheNameOfAUsersFile) {
  writeBundle(bundle, test::smallDecoder());
  writeFile(bundle / "weights.bin", asBytes("mine"));
  EXPECT_THAT([&] { writeBundle(bundle, withStreams(1)); }, throwsError("needs its name"));
  EXPECT_EQ(asText(readFile(bundle / "weights.bin")), "mine");
  EXPECT_TRUE(Bundle(bundle).whyNoDevice());
}

TEST_F(BundleTest, OpeningCompletesAnUpdateThatWasKilled) {
  writeBundle(bundle, withStreams(3));
  BundleContents next = withStreams(1);
  if (next.device)
    next.device->weights = Bytes(5);
  writeBundle(bundle / ".npuvae-update", next);
  fs::rename(bundle / ".npuvae-update/weights.bin", bundle / "weights.bin");
  EXPECT_TRUE(Bundle(bundle).loadDeviceProgram() == next.device);
  EXPECT_FALSE(fs::exists(bundle / ".npuvae-update"));
  EXPECT_FALSE(fs::exists(bundle / "insts/0002.bin"));
}

TEST_F(BundleTest, WritersAndReadersTakeTurns) {
  const auto write = [&](int streams) {
    return std::async(std::launch::async, [this, contents = withStreams(streams)] {
      for (int round = 0; round < 20; ++round) {
        writeBundle(bundle, contents);
        const size_t found = Bundle(bundle).loadDeviceProgram().streams.size();
        EXPECT_THAT(found, testing::AnyOf(1, 4));
      }
    });
  };
  std::future<void> first = write(1), second = write(4);
  first.get();
  second.get();
  EXPECT_EQ(entriesBeside(), 1);
}

TEST_F(BundleTest, NeverReplacesWhatIsNotABundle) {
  writeFile(bundle / kManifestFile, asBytes(R"({"format": "a web app"})"));
  for (const fs::path &place : {bundle, bundle / kManifestFile, folder})
    EXPECT_THAT([&] { writeBundle(place, withStreams(1)); }, throwsError("is not a bundle"));
  EXPECT_EQ(asText(readFile(bundle / kManifestFile)), R"({"format": "a web app"})");
}

TEST_F(BundleTest, AnAbandonedStagingLeavesNothing) {
  {
    const Staging abandoned(bundle);
    writeFile(abandoned.path() / "half", asBytes("written"));
    EXPECT_EQ(entriesBeside(), 1);
  }
  EXPECT_EQ(entriesBeside(), 0);
}

TEST(Port, MovesTheChannelsLast) {
  const Port port = Port::of("x", {2, 1, 3, 2}, Layout::ChannelsFirst);
  EXPECT_THAT(port.shape, testing::ElementsAre(2, 2, 1, 3));
  EXPECT_THAT(port.storedShape, testing::ElementsAre(2, 1, 3, 2));
  std::vector<int64_t> sources(12);
  port.view.forEachElement([&](int64_t index, int64_t moved) { sources[moved] = index; });
  EXPECT_THAT(sources, testing::ElementsAre(0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11));
}

} // namespace
} // namespace npuvae::meta
