// What the sources that multiply matrices have in common.
#pragma once

#include "compiler/conversion/tile_to_array/source_lowering.h"
#include "compiler/schedule/sources/product.h"

namespace npuvae::lowering {

class ProductLowering : public SourceLowering {
public:
  using SourceLowering::SourceLowering;

  /// The terms are the source's first operands.
  mlir::Value fetchedGrid(int64_t fetch) const override {
    return sweep().source()->getOperand(fetch);
  }

protected:
  /// How one term is added to the sums.
  struct Summation {
    int64_t sums;
    /// Only so many of the plane's outputs are wanted.
    int64_t outputs;
    /// Moves the taps by this many bytes of the input tile.
    Index tapShift = 0;
    /// Whether the sums start from the bias that ends the first chunk of weights.
    bool startsFromBias = false;
  };

  const std::vector<schedule::Term> &terms() const {
    return plan().sweep.source.get<schedule::Product>().terms;
  }

  bool unrolls() const {
    return plan().sweep.source.get<schedule::Product>().unrolls(plan().sweep);
  }

  /// The plane of each pass whose weights this row of cores receives.
  int64_t planeInPassOf(int row) const { return row / plan().tiling.coresPerPlane(); }

  /// Pieces of BFP16 tokens as weights, from a row and plane on.
  static Transfer piecesOf(mlir::Value tokens, int64_t row, int64_t plane,
                           const schedule::Pattern &turn, Storage &storage);

  /// The result slots lie on the sums, so the DMA must have emptied all of them first.
  void takeAllResultSlots(const TileScript &tile) const;
  void addTerm(const TileScript &tile, size_t index, const Summation &summation) const;
  /// Narrows each piece of the sums into a result slot, and finishes it.
  void finishSums(const TileScript &tile, const Index &pass) const;
};

} // namespace npuvae::lowering
