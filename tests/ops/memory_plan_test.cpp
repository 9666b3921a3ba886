#include "support/memory_plan.h"

#include <gmock/gmock.h>

#include <random>

namespace npuvae {
namespace {

TEST(MemoryPlan, AChainAlternatesBetweenTwoPlaces) {
  const std::vector<Lifetime> chain = {{100, 0, 1}, {100, 1, 2}, {100, 2, 3}, {100, 3, 4}};
  const MemoryPlan plan = planMemory(chain);
  EXPECT_THAT(plan.offsets, testing::ElementsAre(0, 128, 0, 128));
  EXPECT_EQ(plan.bytes, 228);
}

TEST(MemoryPlan, LiveTensorsNeverOverlap) {
  for (uint32_t seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](int64_t bound) { return static_cast<int64_t>(random() % bound); };
    std::vector<Lifetime> tensors;
    tensors.reserve(40);
    for (int64_t step = 0; step < 40; ++step)
      tensors.push_back({1 + below(1000), step, step + below(8)});
    const MemoryPlan plan = planMemory(tensors);
    const auto end = [&](size_t i) { return plan.offsets[i] + tensors[i].bytes; };
    for (size_t i = 0; i < tensors.size(); ++i) {
      ASSERT_LE(end(i), plan.bytes);
      for (size_t j = i + 1; j < tensors.size() && tensors[j].first <= tensors[i].last; ++j)
        ASSERT_TRUE(end(i) <= plan.offsets[j] || end(j) <= plan.offsets[i]) << "seed " << seed;
    }
  }
}

} // namespace
} // namespace npuvae
