// What the sources that multiply matrices have in common. Their inputs are BFP16 terms, which reach
// the cores as activations, and whatever they are multiplied by comes on the weight stream.
#pragma once

#include "compiler/schedule/sweep_routing.h"

namespace npuvae::schedule {

/// One BFP16 input of a product.
struct Term {
  /// The number of channels that are summed over.
  int64_t depth;
  int64_t tapRows = 1;
  int64_t tapColumns = 1;
  /// The zero border of the input. Without one, the input is larger than the result instead.
  int64_t halo = 0;
  /// If set, the input is BF16 in DRAM, and the cores apply these steps and encode it on chip.
  std::optional<Steps> staged;
  /// If set, the sum runs over the input's tokens, and its channels stand for pixels.
  bool isTransposed = false;

  int64_t taps() const { return tapRows * tapColumns; }
  /// A tile of the input is this much larger than a tile of the result.
  int64_t extraRows() const { return std::max(2 * halo, tapRows - 1); }
  int64_t extraColumns() const { return std::max(2 * halo, tapColumns - 1); }
  bool isPointwise() const { return extraRows() + extraColumns() == 0; }
  /// Whether its tiles, as a later term, can travel in the chunks that the first term sets.
  bool canFollow(const Term &first) const {
    return isPointwise() || (halo > 0 && std::tie(halo, tapRows, tapColumns) ==
                                             std::tie(first.halo, first.tapRows, first.tapColumns));
  }

  int64_t weightBytesPerBlock() const { return taps() * core::kPlaneChannels * core::kBlockBytes; }

  friend auto operator<=>(const Term &, const Term &) = default;
};

class Product : public Source {
public:
  explicit Product(std::vector<Term> terms = {}) : terms(std::move(terms)) {}

  std::vector<Tiling> tilingsLike(const Tiling &shape) const final;

  /// Whether the script has room to write out rounds of its innermost loops, which saves steps.
  bool unrolls(const Sweep &sweep) const;

  std::strong_ordering operator<=>(const Product &) const = default;

  /// Their products are added up. The others can follow the first.
  std::vector<Term> terms;

protected:
  /// The blocks that a term is summed over. Unless a source does better, they fill whole planes.
  virtual int64_t summedBlocks(const Term &term) const;
  /// The fewest blocks that hold the term's channels and are enough for the matrix kernel.
  static int64_t fewestBlocks(const Term &term);

  bool suitsMatrixKernel(const Tiling &tiling) const;
  /// Tokens that travel as weights come in whole planes, and are fetched again for every tile.
  static bool suitsTokensAsWeights(const Tiling &tiling);

  /// Plans the terms and their weights, for this many products in each tile.
  std::optional<CoreNeeds> planTerms(SweepPlan &plan, int64_t products) const;

  /// The cycles of a tile's products, which have this many outputs, and of finishing what they give
  /// in `resultPasses` passes.
  double productCycles(const SweepPlan &plan, int64_t resultPasses, int64_t outputs) const;
};

/// The outputs that matter in each plane of the result.
inline int64_t resultOutputs(const Sweep &sweep) {
  return std::min<int64_t>(sweep.extent.channels, core::kPlaneChannels);
}

/// Staged pieces return to the memtile in result slots. All of a job's slots have one size, and two
/// encoded pieces come closest to a BF16 one.
inline int64_t stagedPiecesPerSlot(const Sweep &sweep) {
  return sweep.store == Format::Bf16 ? 2 : 1;
}

/// The slots that one pass of staging fills. The last may end in junk.
inline int64_t stagedSlots(const Sweep &sweep, const Gather &staging) {
  return ceilDiv(staging.unitPieces, stagedPiecesPerSlot(sweep));
}

/// Rows of 32 tokens that travel as weights. Each token is an output, unless they are transposed.
struct TokenRows {
  int64_t rows;
  int64_t planes;
  /// A core gets this many planes of each row in turn.
  int64_t planesTogether;
  bool areTransposed;
};

/// Routes a product: first its weights, then `routeTerms`, and then `finish`.
class ProductRouter : public Router {
public:
  /// A resident term gets `residentSlots` slots.
  explicit ProductRouter(const SweepPlan &plan, int residentSlots = 2);

  void routeTokensAsWeights(const TokenRows &tokens, int slots);
  /// Routes what is fetched or staged once for a tile, and then the terms of so many products.
  void routeTerms(int64_t products);
  std::optional<MemtileProgram> finish(const ResultUnits &results) const;

private:
  void fetchSlab(size_t term);
  void deliverBlocks(const TermPlan &input, MemtilePlan::BufferId buffer, int64_t blocks);
  void routeStaging(const TermPlan &input, const Gather &staging, MemtilePlan::BufferId buffer);
  void routeProduct();

  std::vector<MemtilePlan::BufferId> termBuffers_;
};

} // namespace npuvae::schedule
