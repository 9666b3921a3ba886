#include "tools/doctor/plain_programs.h"

#include "device/core_abi.h"
#include "device/script_writer.h"
#include "device/stream_builder.h"
#include "ops/bfp16.h"
#include "ops/op_list_builder.h"

#include <cstring>

namespace npuvae::tool {
namespace {

using device::Channel;
using device::Descriptor;
using device::Tile;

constexpr int64_t kPieceValues = core::kPieceBytes / sizeof(Bf16);
constexpr int64_t kPieceWords = core::kPieceBytes / device::kWordBytes;
constexpr int32_t kCoreInput = core::kFirstBufferAddress;
constexpr int32_t kCoreResult = kCoreInput + core::kPieceBytes;

/// What each core does to its piece.
struct CoreWork {
  core::Opcode kernel;
  std::vector<int32_t> operands;
  int64_t resultBytes;
};

Descriptor afterLock(int64_t lock, int64_t count, Descriptor descriptor) {
  descriptor.acquires = true;
  descriptor.acquireLock = lock;
  descriptor.acquireValue = -count;
  return descriptor;
}

Descriptor thenRaising(int64_t lock, Descriptor descriptor) {
  descriptor.releaseLock = lock;
  descriptor.releaseValue = 1;
  return descriptor;
}

std::vector<uint32_t> scriptFor(const CoreWork &work) {
  using core::Opcode;
  device::ScriptWriter script;
  script.add(Opcode::Take, {static_cast<int32_t>(core::Fifo::Activations), 0});
  script.add(work.kernel, work.operands);
  script.add(Opcode::Give, {static_cast<int32_t>(core::Fifo::Results)});
  script.add(Opcode::Halt);
  return script.words({.rings = {{kCoreInput, 0, 1}, {}, {kCoreResult, 0, 1}}});
}

void startCore(device::StreamBuilder &stream, Tile tile, const CoreWork &work) {
  stream.start(overlay::kActivations.core.on(tile), 0,
               thenRaising(coreLock(core::Fifo::Activations),
                           {kCoreInput / device::kWordBytes, kPieceWords}));
  stream.start(
      overlay::resultPath(0).core.on(tile), 1,
      afterLock(dmaLock(core::Fifo::Results), 1,
                {kCoreResult / device::kWordBytes, work.resultBytes / device::kWordBytes}));
  stream.append(device::BlockWrite{tile.address(core::kScriptAddress), scriptFor(work)});
  stream.setLock(tile, core::kScriptLock, core::kScriptReady);
}

/// Returns the words that the column will send back.
int64_t startColumn(device::StreamBuilder &stream, int column,
                    const std::optional<CoreWork> &work) {
  const Tile memtile{column, device::kMemtileRow};
  const int64_t pieceLock = memtile.spec().ownLockId;
  const int64_t resultsLock = pieceLock + 1;
  const Descriptor piece{memtile.spec().ownMemoryAddress / device::kWordBytes, kPieceWords};
  int descriptors = 0;
  const auto start = [&](const overlay::Port &port, const Descriptor &descriptor) {
    const Channel channel = port.on(memtile);
    stream.start(channel, channel.firstDescriptor() + descriptors++, descriptor);
  };

  start(overlay::kActivations.memtileIn, thenRaising(pieceLock, piece));
  if (!work) {
    start(overlay::resultPath(0).memtileOut, afterLock(pieceLock, 1, piece));
    return kPieceWords;
  }
  start(overlay::kActivations.memtileOut, afterLock(pieceLock, 1, piece));
  const int64_t results = piece.address + kPieceWords;
  const int64_t words = work->resultBytes / device::kWordBytes;
  for (int row = 0; row < device::kCoreRows; ++row) {
    start(overlay::resultPath(row).memtileIn,
          thenRaising(resultsLock, {results + row * words, words}));
    startCore(stream, {column, device::kFirstCoreRow + row}, *work);
  }
  start(overlay::resultPath(0).memtileOut,
        afterLock(resultsLock, device::kCoreRows, {results, device::kCoreRows * words}));
  return device::kCoreRows * words;
}

std::vector<std::byte> streamFor(const std::optional<CoreWork> &work) {
  device::StreamBuilder stream;
  const auto fetch = [](int column) { return overlay::kActivations.shim.on({column, 0}); };
  const auto store = [](int column) { return overlay::resultPath(0).shim.on({column, 0}); };
  for (int column = 0; column < device::kColumns; ++column) {
    const int64_t words = startColumn(stream, column, work);
    stream.startOnHost(store(column), 1, {.length = words}, overlay::Argument::Output,
                       column * words * device::kWordBytes);
    stream.startOnHost(fetch(column), 0, {.length = kPieceWords}, overlay::Argument::Input,
                       column * core::kPieceBytes);
  }
  for (int column = 0; column < device::kColumns; ++column) {
    stream.await(fetch(column));
    stream.await(store(column));
    for (int row = device::kFirstCoreRow; work && row < device::kRows; ++row)
      stream.append(device::MaskPoll{Tile{column, row}.lockRegister(core::kScriptLock),
                                     core::kScriptDone, device::kMaxLockValue});
  }
  return stream.finish();
}

device::HostLayout denseLayout(const Shape &shape) {
  const int64_t bytes = shape[1] * shape[2] * int64_t{sizeof(Bf16)};
  return {bytes, 0, shape[1], bytes, shape[2], bytes};
}

/// A "pixel" of the output is what one tile gives, so a wrong value names its tile.
template <typename Expect>
Rung plainRung(std::string name, std::string adds, const std::optional<CoreWork> &work,
               const Expect &expect) {
  const int64_t tilesPerColumn = work ? device::kCoreRows : 1;
  Rung rung{.name = std::move(name),
            .adds = std::move(adds),
            .inputShape = {1, device::kColumns, kPieceValues},
            .outputShape = {1, device::kColumns * tilesPerColumn,
                            work ? work->resultBytes / int64_t{sizeof(Bf16)} : kPieceValues}};
  rung.program = {.overlay = overlay::identity(),
                  .streams = {streamFor(work)},
                  .scratchBytes = 0,
                  .inputs = {denseLayout(rung.inputShape)},
                  .outputs = {denseLayout(rung.outputShape)},
                  .kernelSets = {core::kKernelSetNames[0]}};
  rung.input = synthetic::randomBf16(rung.inputShape, 1);
  for (int64_t tile = 0; tile < rung.outputShape[1]; ++tile) {
    const std::span<const Bf16> piece(&rung.input[tile / tilesPerColumn * kPieceValues],
                                      kPieceValues);
    const auto result = expect(piece);
    rung.reference.insert(rung.reference.end(), result.begin(), result.end());
  }
  return rung;
}

/// The bytes of a piece as BFP16: squares of 8 pixels by 8 channels, channels changing fastest.
std::vector<Bf16> encodedPiece(std::span<const Bf16> piece) {
  std::vector<float> squares;
  for (int top = 0; top < core::kPiecePixels; top += core::kOperandRows)
    for (int left = 0; left < core::kPlaneChannels; left += core::kBlockChannels)
      for (int pixel = top; pixel < top + core::kOperandRows; ++pixel)
        for (int channel = left; channel < left + core::kBlockChannels; ++channel)
          squares.push_back(piece[pixel * core::kPlaneChannels + channel].toFloat());
  std::vector<Bf16> bytes(core::kPackedPieceBytes / sizeof(Bf16));
  std::memcpy(static_cast<void *>(bytes.data()),
              encodeBfp16Rows(squares, core::kBlockChannels).data(), core::kPackedPieceBytes);
  return bytes;
}

std::span<const Bf16> unchanged(std::span<const Bf16> piece) {
  return piece;
}

} // namespace

Rung makeDmaRung() {
  return plainRung("dma", "host buffers, address patches, shim and memtile DMAs, tokens",
                   std::nullopt, unchanged);
}

Rung makeCopyRung() {
  return plainRung(
      "copy", "the core program, its locks and memory, the routes to the cores",
      CoreWork{core::Opcode::Copy, {kCoreResult, kCoreInput, core::kPieceBytes}, core::kPieceBytes},
      unchanged);
}

Rung makeConvertRung() {
  return plainRung("convert", "shuffles, BFP16's bytes and rounding",
                   CoreWork{core::Opcode::Encode,
                            {kCoreResult, kCoreInput, static_cast<int32_t>(core::Packing::Plain),
                             core::kAllPixels, core::kPlaneChannels},
                            core::kPackedPieceBytes},
                   encodedPiece);
}

} // namespace npuvae::tool
