#include "tools/doctor/plain_programs.h"

#include "device/kernel_sets.h"
#include "device/script_writer.h"
#include "device/stream_builder.h"
#include "ops/bfp16.h"
#include "ops/op_list_builder.h"
#include "support/bytes.h"
#include "tools/common/dense_layout.h"
#include "tools/doctor/kernel_trials.h"

#include <cstring>
#include <ranges>

namespace npuvae::tool {
namespace {

using core::Opcode;
using device::Channel;
using device::Descriptor;
using device::kWordBytes;
using device::Tile;

constexpr int32_t kCoreInput = core::kFirstBufferAddress;
constexpr int32_t kCoreResult = kCoreInput + core::kPieceBytes;

/// Where the columns get their data, one after another, and where they put their results.
struct HostSide {
  int columns = device::kColumns;
  overlay::Argument from = overlay::Argument::Input;
  overlay::Argument to = overlay::Argument::Output;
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
  using device::ScriptWriter;
  ScriptWriter script;
  int32_t last = script.add(Opcode::Take, {static_cast<int32_t>(core::Fifo::Activations), 0});
  for (const Call *before = nullptr; const Call &call : work.calls) {
    const std::vector<int32_t> &operands = call.operands;
    const int32_t step = call.opcode == Opcode::Repeat ? script.repeatFrom(last, operands[0])
                         : call.opcode == Opcode::SkipUnlessBelow
                             ? script.add(call.opcode, {operands[0], 0, operands[1]})
                             : script.add(call.opcode, operands);
    if (before && before->feeds >= 0)
      script.feed(last, ScriptWriter::operandOf(step, before->feeds));
    if (before && before->opcode == Opcode::SkipUnlessBelow)
      script.set(ScriptWriter::operandOf(last, 1), script.end());
    before = &call;
    last = step;
  }
  script.add(Opcode::Give, {static_cast<int32_t>(core::Fifo::Results)});
  script.add(Opcode::Halt);
  return script.words({.rings = {{kCoreInput, 0, 1}, {}, {work.resultAddress, 0, 1}}});
}

void startCore(device::StreamBuilder &stream, Tile tile, const CoreWork &work) {
  stream.start(overlay::kActivations.core.on(tile), 0,
               thenRaising(coreLock(core::Fifo::Activations),
                           {kCoreInput / kWordBytes, std::ssize(work.memory) / kWordBytes}));
  stream.start(overlay::resultPath(0).core.on(tile), 1,
               afterLock(dmaLock(core::Fifo::Results), 1,
                         {work.resultAddress / kWordBytes, work.resultBytes / kWordBytes}));
  stream.append(device::BlockWrite{tile.address(core::kScriptAddress), scriptFor(work)});
  stream.setLock(tile, core::kScriptLock, core::kScriptReady);
}

/// Without calls no core takes part, and the memtile sends its data back.
int64_t tilesPerColumn(const CoreWork &work) {
  return work.calls.empty() ? 1 : device::kCoreRows;
}

void startColumn(device::StreamBuilder &stream, int column, const CoreWork &work) {
  const Tile memtile{column, device::kMemtileRow};
  const int64_t dataLock = memtile.spec().ownLockId;
  const int64_t resultsLock = dataLock + 1;
  const Descriptor data{memtile.spec().ownMemoryAddress / kWordBytes,
                        std::ssize(work.memory) / kWordBytes};
  int descriptors = 0;
  const auto start = [&](const overlay::Port &port, const Descriptor &descriptor) {
    const Channel channel = port.on(memtile);
    stream.start(channel, channel.firstDescriptor() + descriptors++, descriptor);
  };

  stream.setLock(memtile, 0, 0);
  stream.setLock(memtile, 1, 0);
  start(overlay::kActivations.memtileIn, thenRaising(dataLock, data));
  if (work.calls.empty())
    return start(overlay::resultPath(0).memtileOut, afterLock(dataLock, 1, data));
  start(overlay::kActivations.memtileOut, afterLock(dataLock, 1, data));
  const int64_t results = data.address + data.length;
  const int64_t words = work.resultBytes / kWordBytes;
  for (int row = 0; row < device::kCoreRows; ++row) {
    start(overlay::resultPath(row).memtileIn,
          thenRaising(resultsLock, {results + row * words, words}));
    startCore(stream, {column, device::kFirstCoreRow + row}, work);
  }
  start(overlay::resultPath(0).memtileOut,
        afterLock(resultsLock, device::kCoreRows, {results, device::kCoreRows * words}));
}

std::vector<std::byte> streamFor(const CoreWork &work, const HostSide &host) {
  device::StreamBuilder stream;
  const auto fetch = [](int column) { return overlay::kActivations.shim.on({column, 0}); };
  const auto store = [](int column) { return overlay::resultPath(0).shim.on({column, 0}); };
  const int64_t fetched = std::ssize(work.memory);
  const int64_t stored = tilesPerColumn(work) * work.resultBytes;
  for (int column = 0; column < host.columns; ++column) {
    startColumn(stream, column, work);
    stream.startOnHost(store(column), 1, {.length = stored / kWordBytes}, host.to, column * stored);
    stream.startOnHost(fetch(column), 0, {.length = fetched / kWordBytes}, host.from,
                       column * fetched);
  }
  for (int column = 0; column < host.columns; ++column) {
    stream.await(fetch(column));
    stream.await(store(column));
    for (int row = device::kFirstCoreRow; !work.calls.empty() && row < device::kRows; ++row)
      stream.awaitLock({column, row}, core::kScriptLock, core::kScriptDone);
  }
  return stream.finish();
}

/// Each column does the work that its number seeds. A "pixel" of the output is what one tile gives,
/// so a wrong value names its tile.
Rung plainRung(std::string name, std::string adds, core::KernelSet set,
               const std::function<CoreWork(uint32_t seed)> &workOf) {
  const CoreWork work = workOf(0);
  const int64_t values = std::ssize(work.memory) / int64_t{sizeof(Bf16)};
  Rung rung{.name = std::move(name),
            .adds = std::move(adds),
            .inputShape = {1, device::kColumns, values},
            .outputShape = {1, device::kColumns * tilesPerColumn(work),
                            work.resultBytes / int64_t{sizeof(Bf16)}},
            .input = std::vector<Bf16>(device::kColumns * values),
            .values = work.values,
            .usesCores = !work.calls.empty()};
  rung.program =
      denseProgram({streamFor(work, {})}, rung.inputShape, rung.outputShape, nameOf(set));
  auto next = std::as_writable_bytes(std::span(rung.input)).begin();
  for (int column = 0; column < device::kColumns; ++column)
    next = std::ranges::copy(workOf(column).memory, next).out;
  return rung;
}

/// The calls make `resultBytes` at kCoreResult of a piece at kCoreInput, as `expect` does.
template <typename Expect>
Rung pieceRung(std::string name, std::string adds, const std::vector<Call> &calls,
               int32_t resultBytes, const Expect &expect) {
  const auto pieceOf = [](uint32_t seed) { return synthetic::randomBf16({kPieceValues}, seed); };
  Rung rung = plainRung(std::move(name), std::move(adds), {}, [&](uint32_t seed) {
    return CoreWork{copyAsBytes(pieceOf(seed)), calls, kCoreResult, resultBytes};
  });
  for (int64_t tile = 0; tile < rung.outputShape[1]; ++tile)
    std::ranges::copy(expect(pieceOf(tile * device::kColumns / rung.outputShape[1])),
                      std::back_inserter(rung.reference));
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

} // namespace

Rung makeDmaRung() {
  return pieceRung("dma", "host buffers, address patches, shim and memtile DMAs, tokens", {},
                   core::kPieceBytes, std::identity());
}

Rung makeCopyRung() {
  return pieceRung("copy", "the core program, its locks and memory, the routes to the cores",
                   {{Opcode::Copy, {kCoreResult, kCoreInput, core::kPieceBytes}}},
                   core::kPieceBytes, std::identity());
}

Rung makeConvertRung() {
  return pieceRung(
      "convert", "shuffles, BFP16's bytes and rounding",
      {{Opcode::Encode, {kCoreResult, kCoreInput, static_cast<int32_t>(core::Packing::Plain), 0}}},
      core::kPackedPieceBytes, encodedPiece);
}

Rung makeKernelRung(core::KernelSet set, const core::KernelInfo &kernel) {
  return plainRung(fmt::format("{}/{}", nameOf(set), kernel.name),
                   fmt::format("the kernel {} of the set {}, alone", kernel.name, nameOf(set)), set,
                   [&](uint32_t seed) { return makeKernelTrial(kernel.opcode, seed); });
}

Rung makeScriptRung(core::KernelSet set) {
  return plainRung(
      fmt::format("{}/script", nameOf(set)),
      fmt::format("the arithmetic, skips and loops of scripts on the set {}", nameOf(set)), set,
      makeScriptTrial);
}

KernelLoop makeKernelLoop(Opcode kernel, int32_t calls) {
  CoreWork work = makeKernelTrial(kernel, 0);
  const auto last = std::ranges::find(std::views::reverse(work.calls), kernel, &Call::opcode);
  last->feeds = -1;
  work.calls.erase(last.base(), work.calls.end());
  work.calls.push_back({Opcode::Repeat, {calls}});
  return {streamFor(work, {1, overlay::Argument::Weights, overlay::Argument::Scratch}), work.memory,
          tilesPerColumn(work) * work.resultBytes};
}

} // namespace npuvae::tool
