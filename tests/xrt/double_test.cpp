// The double is only worth having if it punishes the mistakes that a host program can make.
#include "device/overlay_text.h"
#include "device/stream_builder.h"
#include "tests/support/throws_error.h"
#include "tests/xrt/double/xrt_double.h"

#include <cstring>

namespace npuvae::test {
namespace {

using namespace device;

constexpr uint32_t kWord = 0x12345678;

/// A host program that sends one word through a memtile. Each test changes one thing.
class HostProgram : public testing::Test {
protected:
  static std::vector<std::byte> roundTrip() {
    const Tile shim{0, kShimRow}, memtile{0, kMemtileRow};
    const overlay::Path in = overlay::kActivations, out = overlay::resultPath(0);
    const Descriptor word{.address = memtile.spec().ownMemoryAddress / kWordBytes, .length = 1};
    StreamBuilder stream;
    const Channel fill = in.memtileIn.on(memtile), drain = out.memtileOut.on(memtile);
    stream.start(fill, fill.firstDescriptor(), word);
    stream.startOnHost(in.shim.on(shim), 0, {.length = 1}, overlay::Argument::Input);
    stream.await(in.shim.on(shim));
    stream.start(drain, drain.firstDescriptor() + 1, word);
    stream.startOnHost(out.shim.on(shim), 1, {.length = 1}, overlay::Argument::Output);
    stream.await(out.shim.on(shim));
    return stream.finish();
  }

  uint32_t result() {
    xrt::device npu(0);
    const xrt::hw_context context(npu, npu.register_xclbin(xrt::xclbin(NPUVAE_OVERLAY_TEXT)));
    const xrt::kernel kernel(context, overlay::kernelName(core::KernelSet::Attention));
    xrt::bo instructions(npu, stream.size(), streamFlags, kernel.group_id(1));
    std::memcpy(instructions.map(), stream.data(), stream.size());
    if (syncsStream)
      instructions.sync(XCL_BO_SYNC_BO_TO_DEVICE);

    xrt::run run(kernel);
    run.set_arg(0, opcode);
    run.set_arg(1, instructions);
    run.set_arg(2, words);
    std::vector<xrt::bo> buffers;
    for (int index = 3; index < 3 + bufferCount; ++index)
      run.set_arg(index, buffers.emplace_back(npu, 2 * sizeof kWord, xrt::bo::flags::host_only,
                                              kernel.group_id(index + groupOffset)));
    *static_cast<uint32_t *>(buffers[0].map()) = kWord;
    if (syncsInput)
      buffers[0].sync(XCL_BO_SYNC_BO_TO_DEVICE);
    run.start();
    EXPECT_EQ(run.wait(std::chrono::seconds(1)), ERT_CMD_STATE_COMPLETED);
    if (syncsOutput)
      buffers[1].sync(XCL_BO_SYNC_BO_FROM_DEVICE);
    return *static_cast<uint32_t *>(buffers[1].map());
  }

  template <typename T>
  void expectRefusal(T &setting, const T &wrong, const char *message) {
    const T right = std::exchange(setting, wrong);
    EXPECT_THAT([this] { result(); }, throwsError(message));
    setting = right;
  }

  const std::vector<std::byte> stream = roundTrip();
  bool syncsStream = true, syncsInput = true, syncsOutput = true;
  xrt::run::Value opcode = uint64_t{3};
  uint32_t words = stream.size() / sizeof kWord;
  xrt::bo::flags streamFlags = xrt::bo::flags::cacheable;
  int bufferCount = overlay::kArguments, groupOffset = 0;
};

TEST_F(HostProgram, WorksWhenItIsRight) {
  EXPECT_EQ(result(), kWord);
}

TEST_F(HostProgram, NeedsEverySync) {
  for (bool *syncs : {&syncsInput, &syncsOutput}) {
    *syncs = false;
    EXPECT_NE(result(), kWord);
    *syncs = true;
  }
  expectRefusal(syncsStream, false, "not a TXN");
}

TEST_F(HostProgram, NeedsEveryArgumentRight) {
  expectRefusal(opcode, {uint64_t{2}}, "opcode");
  expectRefusal(opcode, {uint32_t{3}}, "argument 0");
  expectRefusal(words, 4 * words, "word count");
  expectRefusal(streamFlags, xrt::bo::flags::host_only, "argument 1");
  expectRefusal(groupOffset, -2, "argument 3");
}

} // namespace
} // namespace npuvae::test
