#include "device/stream_builder.h"
#include "runtime/sim/features.h"

#include <gmock/gmock.h>

namespace npuvae::test {
namespace {

using testing::Contains;
using testing::IsSupersetOf;
using testing::Not;

const device::Channel kFetch = overlay::kActivations.shim.on({0, device::kShimRow});
const device::Channel kFill = overlay::kActivations.memtileIn.on({0, device::kMemtileRow});

sim::Features featuresOf(const device::StreamBuilder &stream) {
  return sim::featuresOf({.streams = {stream.finish()}, .kernelSets = {"attention"}});
}

TEST(Features, ATaskThatRepeatsAChainIsNotAPlainOne) {
  device::StreamBuilder stream;
  stream.startOnHost(kFetch, 0, {.length = 8}, overlay::Argument::Input);
  const char *repeats = "shim MM2S: a task that repeats, of descriptors: several";
  EXPECT_THAT(featuresOf(stream), Not(Contains(repeats)));

  stream.describe(kFetch.tile, 1,
                  {.length = 8, .dimensions = {{{2, 1}, {0, 4}}}, .hasNext = true, .next = 0});
  stream.push(kFetch, {1, 2, true});
  EXPECT_THAT(featuresOf(stream),
              IsSupersetOf({repeats, "shim MM2S: dimensions: 2", "shim MM2S: tasks in the queue: 2",
                            "shim MM2S: a descriptor used again as it is"}));
}

TEST(Features, ATokenTakesItsTaskOffTheQueue) {
  device::StreamBuilder stream;
  for (int task = 0; task < 2; ++task) {
    stream.startOnHost(kFetch, 0, {.length = 8}, overlay::Argument::Input);
    stream.await(kFetch);
  }
  EXPECT_THAT(featuresOf(stream), Not(Contains("shim MM2S: tasks in the queue: 2")));
  EXPECT_THAT(featuresOf(stream), Not(Contains("shim MM2S: a descriptor used again as it is")));
}

TEST(Features, OnlyTheResetOfALoopCounts) {
  device::StreamBuilder stream;
  stream.start(kFill, 24,
               {.length = 8, .iteration = {2, 8}, .releaseValue = 4, .hasNext = true, .next = 24});
  const char *reset = "memtile S2MM: a reset that ends a loop";
  EXPECT_THAT(featuresOf(stream), Not(Contains(reset)));
  for (const device::Write &write : resetOf(kFill))
    stream.append(write);
  EXPECT_THAT(featuresOf(stream), IsSupersetOf({reset, "memtile S2MM: a descriptor that iterates",
                                                "memtile S2MM: gives to a lock: several"}));
}

} // namespace
} // namespace npuvae::test
