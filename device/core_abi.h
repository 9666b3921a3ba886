// What the compiler and the core program agree on. The core program is a small interpreter: each
// job writes it a script that takes buffers, calls kernels on them and gives them back.
#pragma once

#include <cstdint>

namespace npuvae::core {

/// Raise it with any change to this file or to what a kernel computes.
constexpr int kAbiVersion = 6;

// Data memory: the stack and the program's static data, the script, then the job's buffers.
constexpr int32_t kScriptAddress = 1984;
constexpr int32_t kScriptBytes = 1728;
constexpr int32_t kFirstBufferAddress = kScriptAddress + kScriptBytes;
constexpr int32_t kBufferAlignment = 64;
/// Two accesses to one bank in one cycle stall the core.
constexpr int32_t kBankBytes = 16 << 10;
constexpr int kBanks = 4;

/// A core works on a plane of 32 channels, a piece of 32 pixels at a time.
constexpr int32_t kPlaneChannels = 32;
constexpr int32_t kPiecePixels = 32;
/// A set of a piece's pixels has a bit for each.
constexpr int32_t kAllPixels = -1;
/// The matrix unit's operand: 8 pixels or outputs, each a block of 8 channels.
constexpr int32_t kOperandRows = 8;
constexpr int32_t kBlockChannels = 8;
constexpr int32_t kBlockBytes = 9;
constexpr int32_t kOperandBytes = kOperandRows * kBlockBytes;
constexpr int32_t kPlaneBlocks = kPlaneChannels / kBlockChannels;

/// A piece as BF16 is [pixel][channel].
constexpr int32_t kPixelBytes = 2 * kPlaneChannels;
constexpr int32_t kPieceBytes = kPiecePixels * kPixelBytes;
/// As fp32 sums it is in bricks of [4 pixels][8 channels], with channels changing fastest.
constexpr int32_t kSumsPieceBytes = 2 * kPieceBytes;
/// As BFP16 it is in squares of [8 pixels][8 channels], likewise.
constexpr int32_t kPackedPieceBytes = kPiecePixels * kPlaneBlocks * kBlockBytes;

/// A product sums at least so many blocks times taps. That bounds its loop's stages, and a product
/// in every cycle takes four.
constexpr int32_t kFewestTaps = 4;

/// A product may read 16 pixels from at most this far into a 64-byte line.
constexpr int32_t kLatestStartInLine = 48;

constexpr int32_t kBiasBytes = 4 * kPlaneChannels;
constexpr int32_t kMomentsBytes = 384;

/// y = x * (scaleHigh + scaleLow) + shift. Only BF16 multiplies natively, so the scale is split.
struct AffineTable {
  uint16_t scaleHigh[kPlaneChannels];
  uint16_t scaleLow[kPlaneChannels];
  float shift[kPlaneChannels];
};

/// What a running softmax keeps for a piece's pixels. Each has 8 lanes, as in a brick.
struct SoftmaxState {
  /// Exponentials are taken of a score less this, which is the same in all 8 lanes.
  float references[kPiecePixels][kBlockChannels];
  float totals[kPiecePixels][kBlockChannels];
};

/// Sums over the channels of a piece's pixels. Each has 8 lanes, as in a brick.
struct PixelMoments {
  float squares[kPiecePixels][kBlockChannels];
  float sums[kPiecePixels][kBlockChannels];
};

/// As a float, this lies below every finite BF16 value. It is also two of the lowest of those.
constexpr auto kLowestScore = static_cast<int32_t>(0xFF7FFF7F);

struct NormWeights {
  float gamma[kPlaneChannels];
  float beta[kPlaneChannels];
};

/// How `encode` orders a piece's blocks.
enum class Packing : uint8_t {
  /// As squares.
  Plain,
  /// As squares whose blocks run along the pixels.
  Transposed,
};

/// What `saturate` applies. ELU has an alpha of 1.
enum class Curve : uint8_t { Tanh, Elu, Sigmoid };

/// A ring of buffers between the core and one DMA channel.
enum class Fifo : uint8_t { Activations, Weights, Results };
constexpr int kFifos = 3;

/// Counts the slots that the core may take.
constexpr int coreLock(Fifo fifo) {
  return 2 * static_cast<int>(fifo);
}

/// Counts the slots that the core has given to the DMA.
constexpr int dmaLock(Fifo fifo) {
  return coreLock(fifo) + 1;
}

/// The instruction stream sets this lock to kScriptReady; the core takes that and leaves
/// kScriptDone when the script ends.
constexpr int kScriptLock = 2 * kFifos;
constexpr int kScriptReady = 2;
constexpr int kScriptDone = 1;

struct Ring {
  int32_t address;
  int32_t slotBytes;
  int32_t slots;
};

/// The script starts with this; its steps follow.
struct ScriptHeader {
  Ring rings[kFifos];
  /// Where a step's spare uses point.
  int32_t discarded;
};

constexpr int32_t kFirstStepAddress = kScriptAddress + sizeof(ScriptHeader);
constexpr int32_t kDiscardedAddress = kFirstStepAddress - sizeof(ScriptHeader::discarded);

/// A core has too little program memory for every kernel, so an overlay holds one of these sets.
/// docs/overlay.md says what each is for. A name is one word, and also part of file names.
enum class KernelSet : uint8_t { Attention, Gates, Curves, Pixels };
constexpr const char *kKernelSetNames[] = {"attention", "gates", "curves", "pixels"};

/// A bit for each KernelSet.
using KernelSets = uint32_t;

constexpr KernelSets only(KernelSet set) {
  return 1U << static_cast<unsigned>(set);
}

constexpr KernelSets kInAttention = only(KernelSet::Attention);
constexpr KernelSets kInGates = only(KernelSet::Gates);
constexpr KernelSets kInCurves = only(KernelSet::Curves);
constexpr KernelSets kInPixels = only(KernelSet::Pixels);
constexpr KernelSets kInEverySet = kInAttention | kInGates | kInCurves | kInPixels;

// Each kernel, the number of its operands, and the sets that hold it. Operands are 32-bit integers:
// byte addresses, counts, or a float's bits. kernels.h says what each kernel does.
#define NPUVAE_CORE_KERNELS(KERNEL)                                                                \
  KERNEL(Fill, fill, 3, kInEverySet)                                                               \
  KERNEL(Copy, copy, 3, kInEverySet)                                                               \
  KERNEL(Upsample, upsample, 2, kInEverySet)                                                       \
  KERNEL(ShiftChannels, shiftChannels, 3, kInGates | kInCurves | kInPixels)                        \
  KERNEL(Visible, visible, 7, kInEverySet)                                                         \
  KERNEL(Mask, mask, 3, kInEverySet)                                                               \
  KERNEL(ToBricks, toBricks, 1, kInEverySet)                                                       \
  KERNEL(Encode, encode, 4, kInEverySet)                                                           \
  KERNEL(EncodeByBlock, encodeByBlock, 2, kInAttention | kInPixels)                                \
  KERNEL(DropBlocks, dropBlocks, 2, kInEverySet)                                                   \
  KERNEL(StartSums, startSums, 3, kInEverySet)                                                     \
  KERNEL(Multiply, multiply, 11, kInEverySet)                                                      \
  KERNEL(Narrow, narrow, 2, kInEverySet)                                                           \
  KERNEL(NarrowLow, narrowLow, 2, kInEverySet)                                                     \
  KERNEL(AddPiece, addPiece, 2, kInEverySet)                                                       \
  KERNEL(MultiplyPiece, multiplyPiece, 2, kInGates | kInCurves | kInPixels)                        \
  KERNEL(Affine, affine, 2, kInEverySet)                                                           \
  KERNEL(Clip, clip, 3, kInGates | kInCurves | kInPixels)                                          \
  KERNEL(ScaleNegatives, scaleNegatives, 3, kInGates | kInCurves)                                  \
  KERNEL(HardSwish, hardSwish, 1, kInCurves)                                                       \
  KERNEL(Silu, silu, 2, kInEverySet)                                                               \
  KERNEL(Saturate, saturate, 2, kInCurves)                                                         \
  KERNEL(GatherMoments, gatherMoments, 3, kInEverySet & ~kInPixels)                                \
  KERNEL(MergeMoments, mergeMoments, 2, kInEverySet & ~kInPixels)                                  \
  KERNEL(PoolGroups, poolGroups, 3, kInEverySet & ~kInPixels)                                      \
  KERNEL(NormTable, normTable, 4, kInEverySet & ~kInPixels)                                        \
  KERNEL(AddScores, addScores, 2, kInAttention | kInPixels)                                        \
  KERNEL(HideScores, hideScores, 2, kInAttention | kInPixels)                                      \
  KERNEL(RaiseReferences, raiseReferences, 5, kInAttention | kInPixels)                            \
  KERNEL(Exponentiate, exponentiate, 3, kInAttention | kInPixels)                                  \
  KERNEL(AddTotals, addTotals, 2, kInAttention | kInPixels)                                        \
  KERNEL(InvertTotals, invertTotals, 2, kInAttention | kInPixels)                                  \
  KERNEL(ScalePixels, scalePixels, 2, kInAttention | kInPixels)                                    \
  KERNEL(Gelu, gelu, 2, kInGates)                                                                  \
  KERNEL(AddPixelMoments, addPixelMoments, 3, kInPixels)                                           \
  KERNEL(PixelFactors, pixelFactors, 4, kInPixels)                                                 \
  KERNEL(NormalizePixels, normalizePixels, 3, kInPixels)                                           \
  KERNEL(Reciprocal, reciprocal, 1, kInGates | kInPixels)

enum class Opcode : uint8_t {
  /// Ends the script.
  Halt,
  /// (fifo): hands the oldest taken slot to the DMA.
  Give,
  /// (fifo, offset): waits for the ring's next slot and yields its address plus the offset.
  Take,
  /// (value, target, limit): jumps unless the value is below the limit.
  SkipUnlessBelow,
  /// (counter, target, limit): yields the counter plus 1 and jumps, or at the limit yields 0.
  Repeat,
  /// (a, b, c, d): yields a * b + c + d, which wraps.
  MultiplyAdd,
  // (a, b), unsigned.
  Divide,
  Remainder,
#define NPUVAE_KERNEL_OPCODE(Name, function, operands, sets) Name,
  NPUVAE_CORE_KERNELS(NPUVAE_KERNEL_OPCODE)
#undef NPUVAE_KERNEL_OPCODE
};

constexpr int kMaxOperands = 11;
constexpr int kMaxUses = 3;

/// There are no registers: a step writes its result into the operands that use it, so a kernel
/// finds its own ready in the script. Uses and the targets of jumps are byte addresses.
struct StepHeader {
  Opcode opcode;
  /// With its operands.
  uint8_t bytes;
  uint16_t uses[kMaxUses];
};

/// In a script it ends after the operands that it has.
struct Step {
  StepHeader header;
  int32_t operands[kMaxOperands];
};

} // namespace npuvae::core
