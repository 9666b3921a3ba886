#include "tools/doctor/queues_rung.h"

#include "device/core_abi.h"
#include "device/stream_builder.h"
#include "ops/op_list_builder.h"
#include "tools/common/dense_layout.h"

namespace npuvae::tool {
namespace {

constexpr int64_t kChunkWords = 256;
constexpr int64_t kChunkBytes = kChunkWords * device::kWordBytes;
constexpr int64_t kWordValues = device::kWordBytes / sizeof(Bf16);
constexpr int kChunks = 2;
/// The last task has the first one's descriptor.
constexpr int kTasks = 3;

constexpr std::array<device::Descriptor::Dimension, 4> kShuffle = {
    {{4, 1}, {4, 64}, {4, 4}, {0, 16}}};

int64_t shuffledWord(int64_t index) {
  int64_t word = 0;
  for (const auto &dimension : kShuffle) {
    const int64_t wrap = dimension.wrap == 0 ? kChunkWords : dimension.wrap;
    word += index % wrap * dimension.step;
    index /= wrap;
  }
  return word;
}

void startMemtile(device::StreamBuilder &stream, device::Tile memtile) {
  const int64_t free = memtile.spec().ownLockId;
  const int64_t full = free + 1;
  stream.setLock(memtile, 0, 1);
  stream.setLock(memtile, 1, 0);
  const int64_t address = memtile.spec().ownMemoryAddress / device::kWordBytes;
  const device::Channel in = overlay::kActivations.memtileIn.on(memtile);
  stream.start(in, in.firstDescriptor(),
               {.address = address,
                .length = kChunkWords,
                .acquires = true,
                .acquireLock = free,
                .acquireValue = -1,
                .releaseLock = full,
                .releaseValue = 1},
               kTasks);

  const device::Channel out = overlay::resultPath(0).memtileOut.on(memtile);
  const int first = out.firstDescriptor() + 1;
  const int second = first + 1;
  stream.describe(
      memtile, second,
      {.address = address, .length = kChunkWords, .releaseLock = free, .releaseValue = 1});
  stream.start(out, first,
               {.address = address,
                .length = kChunkWords,
                .dimensions = kShuffle,
                .acquires = true,
                .acquireLock = full,
                .acquireValue = -1,
                .hasNext = true,
                .next = second},
               kTasks);
}

std::vector<std::byte> queuesStream() {
  device::StreamBuilder stream;
  for (int column = 0; column < device::kColumns; ++column) {
    const device::Channel fetch = overlay::kActivations.shim.on({column, device::kShimRow});
    const device::Channel store = overlay::resultPath(0).shim.on({column, device::kShimRow});
    for (int task = 0; task < kTasks; ++task) {
      stream.startOnHost(store, kChunks + task, {.length = 2 * kChunkWords},
                         overlay::Argument::Output, (column * kTasks + task) * 2 * kChunkBytes);
      if (task < kChunks)
        stream.startOnHost(fetch, task, {.length = kChunkWords}, overlay::Argument::Input,
                           (column * kChunks + task) * kChunkBytes);
      else
        stream.push(fetch, {task % kChunks, 1, true});
    }
    // Only now, so that the tasks do wait in their queues.
    startMemtile(stream, {column, device::kMemtileRow});
    for (int task = 0; task < kTasks; ++task) {
      stream.await(fetch);
      stream.await(store);
    }
  }
  return stream.finish();
}

} // namespace

Rung makeQueuesRung() {
  constexpr int64_t kChunkValues = kChunkWords * kWordValues;
  Rung rung{.name = "queues",
            .adds = "tasks that wait in a shim's queue, descriptors used again, four dimensions",
            .inputShape = {1, device::kColumns, kChunks * kChunkValues},
            .outputShape = {1, device::kColumns, 2 * kChunkValues * kTasks},
            .usesCores = false};
  rung.program =
      denseProgram({queuesStream()}, rung.inputShape, rung.outputShape, core::kKernelSetNames[0]);
  rung.input = synthetic::randomBf16(rung.inputShape, 1);
  for (int column = 0; column < device::kColumns; ++column) {
    for (int task = 0; task < kTasks; ++task) {
      const Bf16 *chunk = &rung.input[(column * kChunks + task % kChunks) * kChunkValues];
      for (int64_t word = 0; word < kChunkWords; ++word)
        std::copy_n(chunk + shuffledWord(word) * kWordValues, kWordValues,
                    std::back_inserter(rung.reference));
      std::copy_n(chunk, kChunkValues, std::back_inserter(rung.reference));
    }
  }
  return rung;
}

} // namespace npuvae::tool
