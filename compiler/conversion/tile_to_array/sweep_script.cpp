#include "compiler/conversion/tile_to_array/sweep_script.h"

#include "compiler/conversion/tile_to_array/step_script.h"

#include <llvm/ADT/TypeSwitch.h>

namespace npuvae::lowering {
namespace {

using namespace core;
using schedule::Format;
using schedule::Source;
using schedule::TermPlan;

/// Two of the most negative finite BF16 value.
constexpr int32_t kLowestPair = static_cast<int32_t>(0xFF7FFF7F);

/// Where a piece lies in the image: it is piece `number` of a tile of `tileWidth`.
struct Place {
  Index number;
  int64_t tileWidth;
  Index left;
  Index top;
};

/// Writes the script for one tile.
class TileScript {
public:
  TileScript(const ScriptBuilder &script, tile::SweepOp op, const schedule::SweepPlan &plan,
             const Index &tile)
      : script_(script), op_(op), plan_(plan), sweep_(plan.sweep), tiling_(plan.tiling),
        quarterBytes_(plan.rings.chunk(Fifo::Activations) / device::kCoreRows),
        part_(script.coreRow % tiling_.parts()),
        slice_(sweep_.isSliced() ? tile / (plan.tilesDown * plan.tilesAcross) : 0),
        left_(tile % plan.tilesAcross * tiling_.width - sweep_.border),
        top_((tile / plan.tilesAcross - slice_ * plan.tilesDown) * tiling_.tileRows() -
             sweep_.border),
        coreTop_(top_ + part_ * tiling_.rows) {}

  void run() {
    if (sweep_.source == Source::Attend)
      attend();
    else if (sweep_.isProduct())
      multiply();
    else
      mapPixels();
  }

private:
  Index ownQuarter(const Index &chunk) const { return chunk + script_.coreRow * quarterBytes_; }

  Index ownPlane(const Index &pass, int64_t planesPerPass) const {
    return pass * planesPerPass + script_.coreRow / (device::kCoreRows / planesPerPass);
  }

  /// The `channels` operand of a kernel that works on this plane.
  static Index channelsFrom(const Index &plane, int64_t channels) {
    return channels - plane * kPlaneChannels;
  }

  /// Those that come from inside the strided image.
  Index visibleInSlice(const Place &place) const {
    const auto inside = [](const schedule::SliceAxis &axis, const Index &slice, const Index &at) {
      const Index first = axis.firstFrom(0, slice);
      return std::array{at + axis.bias() - first, axis.firstFrom(axis.extent, slice) - first};
    };
    const schedule::Slicing &slicing = sweep_.slicing;
    const auto [left, width] = inside(slicing.across, slicing.acrossOf(slice_), place.left);
    const auto [top, rows] = inside(slicing.down, slicing.downOf(slice_), place.top);
    return script_.call(Opcode::Visible,
                        {place.number, place.tileWidth, left, top, width, rows, 0});
  }

  Index visiblePixels(const Place &place) const {
    if (sweep_.source == Source::Unfold)
      return visibleInSlice(place);
    const auto [pixels, width, channels] = sweep_.extent;
    return script_.call(Opcode::Visible, {place.number, place.tileWidth, place.left, place.top,
                                          width, pixels / width, pixels % width});
  }

  void withTable(tile::SweepOp sweep, llvm::function_ref<void(Index)> use) const {
    if (sweep.table())
      script_.with(Fifo::Weights, use);
    else
      use(0);
  }

  void applySteps(tile::SweepOp sweep, const Index &piece, const Index &table) const {
    for (mlir::Operation &step : sweep.steps())
      llvm::TypeSwitch<mlir::Operation *>(&step)
          .Case([&](tile::AffineOp) { script_.call(Opcode::Affine, {piece, table}); })
          .Case([&](tile::PointwiseOp each) { applyPointwise(script_, each.function(), piece); })
          .Case([&](tile::BinaryOp each) {
            script_.with(Fifo::Activations, [&](Index chunk) {
              applyBinary(script_, each.function(), piece, ownQuarter(chunk));
            });
          })
          .Default(
              [](mlir::Operation *) { llvm::reportFatalInternalError("a step has no kernel"); });
  }

  void encode(const Index &to, const Index &piece, Packing packing, const Index &visible,
              const Index &channels) const {
    script_.call(Opcode::Encode, {to, piece, static_cast<int64_t>(packing), visible, channels});
  }

  /// Everything after the source, for piece `number` of this core's tile.
  void finish(const Index &piece, const Index &number, const Index &pass, const Index &table) {
    applySteps(op_, piece, table);
    const bool encodes = sweep_.store && sweep_.store != Format::Bf16;
    if (encodes || sweep_.gathersMoments) {
      const Index visible = visiblePixels({number, tiling_.width, left_, coreTop_});
      if (sweep_.gathersMoments)
        script_.call(Opcode::GatherMoments,
                     {plan_.momentsAddress + pass * kMomentsBytes, piece, visible});
      if (encodes)
        encode(piece, piece,
               sweep_.store == Format::Bfp16Transposed ? Packing::Transposed : Packing::Plain,
               visible, channelsFrom(ownPlane(pass, tiling_.planes), op_.getChannels()));
    }
    if (sweep_.store)
      script_.give(Fifo::Results);
  }

  Index peaksOf(const Index &number) const { return plan_.peaksAddress + number * kPieceBytes; }
  Index totalsOf(const Index &number) const {
    return plan_.totalsAddress + number * kSumsPieceBytes;
  }

  int64_t softmaxChannels() { return tile::gridTypeOf(op_.source()->getOperand(0)).getChannels(); }

  void startSoftmax() const {
    script_.call(Opcode::Fill, {plan_.peaksAddress, tiling_.pieces() * kPieceBytes, kLowestPair});
    script_.call(Opcode::Fill, {plan_.totalsAddress, tiling_.pieces() * kSumsPieceBytes, 0});
  }

  /// A softmax spans all planes, so each core reads the other cores' pieces of its pixels too.
  void scanAllPlanes(llvm::function_ref<void(Index from, Index number, Index channels)> use) {
    script_.forEach(plan_.passes, [&](Index pass) {
      script_.forEach(tiling_.pieces(), [&](Index number) {
        script_.with(Fifo::Activations, [&](Index chunk) {
          script_.forEach(tiling_.planes, [&](Index plane) {
            use(chunk + (plane * tiling_.parts() + part_) * quarterBytes_, number,
                channelsFrom(pass * tiling_.planes + plane, softmaxChannels()));
          });
        });
      });
    });
  }

  void findPeaksAndTotals() {
    startSoftmax();
    scanAllPlanes([&](Index from, Index number, Index channels) {
      script_.call(Opcode::RaisePeaks, {peaksOf(number), from, channels});
    });
    scanAllPlanes([&](Index from, Index number, Index channels) {
      script_.call(Opcode::Exponentiate,
                   {plan_.spareAddress, from, peaksOf(number), channels, from, 0});
      script_.call(Opcode::AddTotals, {totalsOf(number), plan_.spareAddress});
    });
    script_.forEach(tiling_.pieces(),
                    [&](Index number) { script_.call(Opcode::InvertTotals, {totalsOf(number)}); });
  }

  void mapPixels() {
    if (sweep_.source == Source::Softmax)
      findPeaksAndTotals();
    script_.forEach(plan_.passes, [&](Index pass) {
      withTable(op_, [&](Index table) {
        script_.forEach(tiling_.pieces(), [&](Index number) {
          const Index piece = sweep_.store ? script_.take(Fifo::Results) : plan_.workAddress;
          script_.with(Fifo::Activations, [&](Index chunk) {
            const Index from = ownQuarter(chunk);
            if (sweep_.source == Source::Load || sweep_.isSliced()) {
              script_.call(Opcode::Copy, {piece, from, kPieceBytes});
            } else if (sweep_.source == Source::Upsample) {
              script_.call(Opcode::Upsample, {piece, from});
            } else {
              script_.call(Opcode::Exponentiate,
                           {piece, from, peaksOf(number),
                            channelsFrom(ownPlane(pass, tiling_.planes), softmaxChannels()), from,
                            0});
              script_.call(Opcode::ScalePixels, {piece, totalsOf(number)});
            }
          });
          if (sweep_.straddlesPlanes())
            script_.with(Fifo::Activations, [&](Index chunk) {
              script_.call(
                  Opcode::ShiftChannels,
                  {piece, ownQuarter(chunk), slice_ * sweep_.extent.channels % kPlaneChannels});
            });
          finish(piece, number, pass, table);
        });
      });
    });
  }

  /// Encodes this core's share of an input tile, working in the slots that it arrives in. The mask
  /// makes the padding zero after the steps.
  void stage(tile::SweepOp staged, const schedule::Gather &gather, int64_t halo) const {
    const int64_t perSlot = plan_.stagedPiecesPerSlot;
    const Index left = left_ - halo;
    const Index top = top_ - halo;
    const Index firstPiece = script_.coreRow % gather.parts() * gather.unitPieces;
    script_.forEach(gather.passes, [&](Index pass) {
      const Index channels =
          channelsFrom(ownPlane(pass, gather.planesPerPass), staged.getChannels());
      withTable(staged, [&](Index table) {
        script_.forEach(gather.unitPieces / perSlot, [&](Index slotNumber) {
          script_.with(Fifo::Results, [&](Index slot) {
            script_.forEach(perSlot, [&](Index inSlot) {
              const Index number = firstPiece + slotNumber * perSlot + inSlot;
              const Index visible = visiblePixels({number, gather.pitch, left, top});
              script_.with(Fifo::Activations, [&](Index chunk) {
                const Index piece = ownQuarter(chunk);
                applySteps(staged, piece, table);
                encode(slot + inSlot * kPackedPieceBytes, piece, Packing::Plain, visible, channels);
              });
            });
          });
        });
      });
    });
  }

  /// Adds one term to the sums. `shift` moves the taps, for the phases of a doubling.
  void addTerm(size_t index, const Index &sums, const Index &shift) const {
    const schedule::Term &term = sweep_.terms[index];
    const TermPlan &input = plan_.terms[index];
    const bool hasBias = sweep_.source == Source::Convolve;
    const int64_t biasOffset = plan_.rings.chunk(Fifo::Weights) - kBiasBytes;
    const int64_t unusedHalo = term.halo == 0 ? 0 : term.halo - term.tapRows / 2;
    const Index inChunk = part_ * (tiling_.rows * input.coreRowBytes) + shift +
                          unusedHalo * (input.coreRowBytes + kBlockBytes);
    const int64_t chunkWeightBytes = input.chunkBlocks * term.weightBytesPerBlock();
    const int64_t outputs = sweep_.source == Source::Attend
                                ? kPlaneChannels
                                : std::min<int64_t>(sweep_.extent.channels, kPlaneChannels);
    script_.forEach(input.blocks / input.weightBlocks, [&](Index weightChunk) {
      script_.with(Fifo::Weights, [&](Index weights) {
        if (hasBias && index == 0)
          script_.ifLess(weightChunk, 1, [&] {
            script_.call(Opcode::StartSums, {sums, tiling_.pieces(), weights + biasOffset});
          });
        script_.forEach(input.weightBlocks / input.chunkBlocks, [&](Index inWeights) {
          script_.with(Fifo::Activations, [&](Index chunk) {
            script_.call(Opcode::Multiply,
                         {sums, chunk + inChunk, weights + inWeights * chunkWeightBytes,
                          tiling_.rows, tiling_.width, input.coreRowBytes, input.chunkBlocks,
                          input.coreBlockBytes, term.tapRows, term.tapColumns, outputs});
          });
        });
      });
    });
  }

  /// The result slots lie on the sums, so the DMA must have emptied all of them first.
  void takeAllResultSlots() const {
    script_.forEach(plan_.rings.ring(Fifo::Results).slots,
                    [&](Index) { script_.take(Fifo::Results); });
  }

  void multiplyOnce(const Index &pass, const Index &shift) {
    const int64_t slots = plan_.rings.ring(Fifo::Results).slots;
    takeAllResultSlots();
    if (sweep_.source == Source::Multiply)
      script_.call(Opcode::Fill, {plan_.workAddress, tiling_.pieces() * kSumsPieceBytes, 0});
    for (size_t term = 0; term < plan_.terms.size(); ++term)
      addTerm(term, plan_.workAddress, shift);
    script_.forEach(tiling_.pieces(), [&](Index number) {
      const Index sums = plan_.workAddress + number * kSumsPieceBytes;
      Index piece = sums;
      if (slots < tiling_.pieces()) {
        script_.ifLess(slots - 1, number, [&] { script_.take(Fifo::Results); });
        piece = plan_.workAddress + number % slots * kSumsPieceBytes;
      }
      script_.call(Opcode::Narrow, {piece, sums});
      finish(piece, number, pass, 0);
    });
  }

  void multiply() {
    for (size_t term = 0; term < plan_.terms.size(); ++term)
      if (const std::optional<schedule::Gather> &gather = plan_.terms[term].staged)
        stage(tile::stagingOf(op_.source()->getOperand(term)), *gather, sweep_.terms[term].halo);
    const int64_t parities = sweep_.doubles ? 2 : 1;
    script_.forEach(parities, [&](Index oddRow) {
      script_.forEach(plan_.passes, [&](Index pass) {
        script_.forEach(parities, [&](Index oddColumn) {
          multiplyOnce(pass, oddRow * plan_.terms[0].coreRowBytes + oddColumn * kBlockBytes);
        });
      });
    });
  }

  /// Takes in one row of scores: rescales what has been summed so far, and encodes the weights.
  void advanceSoftmax(const Index &keys, int64_t encoded) const {
    const int64_t scores = plan_.scoresAddress;
    const int64_t peaks = plan_.peaksAddress;
    const int64_t factors = plan_.spareAddress;
    script_.call(Opcode::Narrow, {scores, scores});
    script_.call(Opcode::Copy, {factors, peaks, kPieceBytes});
    script_.call(Opcode::RaisePeaks, {peaks, scores, keys});
    script_.call(Opcode::Exponentiate, {factors, factors, peaks, kPlaneChannels, factors, 0});
    script_.call(Opcode::Rescale, {plan_.totalsAddress, 1, factors});
    script_.call(Opcode::ToStrips, {factors});
    script_.call(Opcode::Rescale, {plan_.workAddress, plan_.passes, factors});
    script_.call(Opcode::Exponentiate, {scores, scores, peaks, keys, scores, 0});
    script_.call(Opcode::AddTotals, {plan_.totalsAddress, scores});
    encode(encoded, scores, Packing::ByBlock, kAllPixels, kPlaneChannels);
  }

  // A core keeps all its planes of 32 queries as sums, and computes their scores itself.
  void attend() {
    constexpr int64_t kRowBytes = kPiecePixels * kBlockBytes;
    const int64_t encoded = plan_.scoresAddress + kPieceBytes;
    const int64_t planesPerChunk = plan_.valuePlanesPerChunk();
    takeAllResultSlots();
    startSoftmax();
    script_.call(Opcode::Fill, {plan_.workAddress, plan_.passes * kSumsPieceBytes, 0});
    script_.forEach(plan_.products, [&](Index keyRow) {
      const Index keys = channelsFrom(keyRow, sweep_.keys);
      script_.call(Opcode::Fill, {plan_.scoresAddress, kSumsPieceBytes, 0});
      addTerm(0, plan_.scoresAddress, 0);
      // The rows that fill up the last stage hold junk.
      script_.ifLess(0, keys, [&] { advanceSoftmax(keys, encoded); });
      script_.forEach(plan_.passes / planesPerChunk, [&](Index chunk) {
        const Index sums = plan_.workAddress + chunk * (planesPerChunk * kSumsPieceBytes);
        script_.with(Fifo::Weights, [&](Index values) {
          script_.ifLess(0, keys, [&] {
            script_.forEach(planesPerChunk, [&](Index plane) {
              script_.call(Opcode::Multiply,
                           {sums + plane * kSumsPieceBytes, encoded,
                            values + plane * kPackedPieceBytes, 1, kPiecePixels, kRowBytes,
                            kPlaneBlocks, kRowBytes, 1, 1, kPlaneChannels});
            });
          });
        });
      });
    });
    script_.call(Opcode::InvertTotals, {plan_.totalsAddress});
    script_.forEach(plan_.passes, [&](Index pass) {
      const Index piece = plan_.workAddress + pass * kSumsPieceBytes;
      script_.call(Opcode::Narrow, {piece, piece});
      script_.call(Opcode::ScalePixels, {piece, plan_.totalsAddress});
      finish(piece, 0, pass, 0);
    });
  }

  const ScriptBuilder &script_;
  tile::SweepOp op_;
  const schedule::SweepPlan &plan_;
  const schedule::Sweep &sweep_;
  const schedule::Tiling &tiling_;
  int64_t quarterBytes_;
  Index part_;
  Index slice_;
  Index left_;
  Index top_;
  Index coreTop_;
};

} // namespace

void buildSweepScript(const ScriptBuilder &script, tile::SweepOp sweep,
                      const schedule::SweepPlan &plan, const Phase &phase) {
  const int64_t stripTiles = plan.tiles() / phase.strips;
  const Index strips = phase.stripsOf(script.column);
  if (plan.sweep.gathersMoments)
    script.call(Opcode::Fill, {plan.momentsAddress, plan.passes * kMomentsBytes, 0});
  script.forEach(strips, [&](Index round) {
    const Index firstTile = (round * device::kColumns + script.column) * stripTiles;
    script.forEach(stripTiles,
                   [&](Index tile) { TileScript(script, sweep, plan, firstTile + tile).run(); });
  });
  // A column with no strip in the last round still has to let the weights pass.
  if (phase.hasWeights())
    script.forEach((phase.rounds() - strips) * (stripTiles * plan.weightChunks),
                   [&](Index) { script.with(Fifo::Weights, [](Index) {}); });
}

} // namespace npuvae::lowering
