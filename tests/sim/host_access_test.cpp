// What may and may not be handed to a real NPU.
#include "device/host_access.h"

#include "device/stream_builder.h"
#include "tests/support/throws_error.h"

namespace npuvae::device {
namespace {

using overlay::Argument;

class HostAccess : public testing::Test {
protected:
  void check() const { requireInsideBuffers(stream.finish(), {100, 0, 0, 0}); }
  void expectRefusal(const char *reason) const {
    EXPECT_THAT([this] { check(); }, test::throwsError(reason));
  }

  void fetchWhole(const Descriptor &descriptor, uint32_t offset = 0) {
    stream = {};
    stream.startOnHost(fetch, 0, descriptor, Argument::Input, offset);
    stream.await(fetch);
  }

  const Tile shim{3, kShimRow};
  const Channel fetch = overlay::kActivations.shim.on(shim);
  StreamBuilder stream;
};

TEST_F(HostAccess, MayReachTheLastByteAndNoFurther) {
  for (const Descriptor &words24 :
       {Descriptor{.length = 24}, Descriptor{.length = 2, .dimensions = {{{0, 23}}}},
        Descriptor{.length = 4, .iteration = {.wrap = 3, .step = 10}}}) {
    fetchWhole(words24, 4);
    EXPECT_NO_THROW(check());
    fetchWhole(words24, 8);
    expectRefusal("reaches byte 104 of a buffer of 100 bytes");
  }
}

TEST_F(HostAccess, NeedsEveryDescriptorOfAChainPatched) {
  fetchWhole({.length = 1, .hasNext = true, .next = 5});
  expectRefusal("descriptor 5 of shim (3,0) MM2S 0 points into no buffer");
}

TEST_F(HostAccess, RefusesAnAddressOfTheStreamsOwn) {
  fetchWhole({.address = 1024, .length = 1});
  expectRefusal("patched that is not zero");
  fetchWhole({.length = 1});
  stream.append(Write{shim.descriptorRegister(0) + 4, 0x1000});
  stream.push(fetch, {0, 1, true});
  expectRefusal("points into no buffer");
  fetchWhole({.length = 1});
  stream.append(MaskWrite{shim.descriptorRegister(0) + 8, 1, 1});
  expectRefusal("written in part");
}

TEST_F(HostAccess, RefusesAChangeUnderARunningTask) {
  stream.startOnHost(fetch, 0, {.length = 1}, Argument::Input);
  expectRefusal("it ends while");
  stream.append(Write{shim.descriptorRegister(0), 1000});
  expectRefusal("changes under its task");
}

TEST_F(HostAccess, RefusesAShimChannelInAnotherMode) {
  constexpr uint32_t kOutOfOrder = 8;
  stream.append(Write{fetch.controlRegister(), overlay::kShimControl | kOutOfOrder});
  expectRefusal("is no descriptor or queue");
}

TEST_F(HostAccess, RefusesRegistersThatItCannotFollow) {
  stream.append(Write{shim.address(0x3F000), 1});
  expectRefusal("does not implement register");
}

} // namespace
} // namespace npuvae::device
