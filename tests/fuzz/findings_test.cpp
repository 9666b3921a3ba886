// Every input that a fuzzer has found at fault, as findings/TARGET/WHAT_IT_DID.
#include "support/files.h"
#include "tests/fuzz/targets.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace npuvae::fuzz {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> findings() {
  std::vector<fs::path> files;
  for (const auto &entry :
       fs::recursive_directory_iterator(NPUVAE_SOURCE_DIR "/tests/fuzz/findings"))
    if (entry.is_regular_file())
      files.push_back(entry);
  std::ranges::sort(files);
  return files;
}

class Finding : public testing::TestWithParam<fs::path> {};

TEST_P(Finding, IsAcceptedOrRefusedWithAnError) {
  EXPECT_NO_THROW(feed(GetParam().parent_path().filename().string(), asText(readFile(GetParam()))));
}

INSTANTIATE_TEST_SUITE_P(, Finding, testing::ValuesIn(findings()),
                         [](const auto &finding) { return finding.param.stem().string(); });

} // namespace
} // namespace npuvae::fuzz
