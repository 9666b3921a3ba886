#include "compiler/dialect/dd/dd.h"
#include "compiler/dialect/dd/derived_constants.h"
#include "compiler/dialect/tile/describe.h"
#include "compiler/dialect/tile/fold_upsampling.h"
#include "compiler/dialect/tile/passes.h"
#include "compiler/dialect/tile/sweep_sets.h"
#include "compiler/schedule/search.h"
#include "compiler/schedule/sources/convolve.h"

#include <mlir/IR/PatternMatch.h>
#include <mlir/Transforms/GreedyPatternRewriteDriver.h>

namespace npuvae::tile {

#define GEN_PASS_DEF_FUSE
#include "compiler/dialect/tile/passes.pass-decls.inc"

namespace {

using llvm::LogicalResult;
using mlir::PatternRewriter;
using mlir::Value;
using schedule::TilingSearch;

/// The sweep that gives this grid and nothing else, to one user.
SweepOp soleProducer(Value grid) {
  auto producer = grid.getDefiningOp<SweepOp>();
  return producer && producer.getNumResults() == 1 && grid.hasOneUse() ? producer : nullptr;
}

/// The source of that sweep, if it is of this kind and has no steps after it.
template <typename SourceOp>
SourceOp bareSource(Value grid) {
  SweepOp producer = soleProducer(grid);
  return producer && !producer.hasSteps() ? llvm::dyn_cast<SourceOp>(producer.source()) : nullptr;
}

schedule::Convolve describeConvolve(ConvolveOp convolve) {
  return describe(convolve.getParentOp()).source.get<schedule::Convolve>();
}

/// A job runs on one overlay, so sweeps join only if some kernel set runs both.
bool shareAKernelSet(SweepOp one, SweepOp other) {
  return (setsThatRun(one) & setsThatRun(other)) != 0;
}

/// Whether a core's script surely has room for both.
bool shareAScript(SweepOp one, SweepOp other) {
  constexpr size_t kMostOps = 24;
  constexpr size_t kOpsPerTerm = 4;
  const auto opsOf = [](SweepOp sweep) {
    auto convolve = llvm::dyn_cast<ConvolveOp>(sweep.source());
    const size_t laterTerms = convolve ? convolve.getInputs().size() - 1 : 0;
    return sweep.getBody()->getOperations().size() + kOpsPerTerm * laterTerms;
  };
  return opsOf(one) + opsOf(other) <= kMostOps;
}

/// The sweep that only encodes a product's left operand, as split ones need, or null.
LoadOp splittingBefore(MultiplyOp product) {
  return product ? bareSource<LoadOp>(product.getInput()) : nullptr;
}

/// The softmax that gives a product its left operand, or null.
SoftmaxOp softmaxBefore(MultiplyOp product) {
  LoadOp splitting = splittingBefore(product);
  return product
             ? bareSource<SoftmaxOp>(splitting ? Value(splitting.getInput()) : product.getInput())
             : nullptr;
}

/// The upsampling that a lone 3x3 convolution reads, with only an encoding between them, or null.
UpsampleOp upsamplingBefore(ConvolveOp convolve) {
  const bool isLone = convolve && convolve.getInputs().size() == 1 &&
                      WeightShape::of(convolve.getWeights()[0]).taps() == 3 * 3;
  auto load = isLone ? bareSource<LoadOp>(convolve.getInputs()[0]) : nullptr;
  return load ? bareSource<UpsampleOp>(load.getInput()) : nullptr;
}

/// Erases a sweep whose work another has taken over, and hands on its ONNX nodes.
void absorb(SweepOp into, mlir::Operation *absorbed, PatternRewriter &rewriter) {
  rewriter.modifyOpInPlace(
      into, [&] { into->setLoc(rewriter.getFusedLoc({into.getLoc(), absorbed->getLoc()})); });
  rewriter.eraseOp(absorbed);
}

class FusionPattern : public mlir::OpRewritePattern<SweepOp> {
public:
  FusionPattern(mlir::MLIRContext *context, TilingSearch &search)
      : OpRewritePattern(context), search_(search) {}

protected:
  /// Gives infinity if the sweep cannot be tiled.
  double costOf(const schedule::Sweep &sweep) const {
    const auto &choice = search_.best(sweep);
    return choice ? choice->cost : std::numeric_limits<double>::infinity();
  }

  bool canTile(const schedule::Sweep &sweep) const { return search_.best(sweep).has_value(); }

private:
  TilingSearch &search_;
};

/// Makes the consumer, which loads the producer's result, continue the producer's body instead.
void join(SweepOp producer, SweepOp consumer, PatternRewriter &rewriter) {
  mlir::Operation *load = consumer.source();
  const Value piece = producer.getBody()->back().getResult(0);
  rewriter.inlineBlockBefore(producer.getBody(), load);
  rewriter.replaceOp(load, piece);
  // The first ONNX node names the job, and that should be the producer's.
  consumer->setLoc(rewriter.getFusedLoc({producer.getLoc(), consumer.getLoc()}));
  absorb(consumer, producer, rewriter);
}

/// A sweep that loads another's result continues that sweep instead.
struct JoinSteps : FusionPattern {
  using FusionPattern::FusionPattern;

  bool canContinue(SweepOp producer, SweepOp consumer) const {
    if (!producer || !shareAKernelSet(producer, consumer) || !shareAScript(producer, consumer))
      return false;
    // Streaming the attention saves far more than joining steps that its kernel set lacks.
    if (SoftmaxOp softmax = softmaxBefore(llvm::dyn_cast<MultiplyOp>(producer.source()));
        softmax && !shareAKernelSet(softmax.getParentOp(), consumer))
      return false;
    schedule::Sweep joined = describe(producer);
    const schedule::Sweep rest = describe(consumer);
    // The producer would run again for each part, which only these are cheap enough for.
    if (joined.parts != schedule::Parts::Whole ||
        (!llvm::isa<LoadOp, NormalizeOp>(producer.source()) &&
         (rest.border != 0 || rest.steps.usesTable || rest.parts != schedule::Parts::Whole)))
      return false;
    const auto *convolve = joined.source.getIf<schedule::Convolve>();
    // A folded upsampling takes no addends, and saves more than they would.
    const bool doubles = convolve && (convolve->doubles ||
                                      upsamplingBefore(llvm::cast<ConvolveOp>(producer.source())));
    if ((joined.steps.usesTable && rest.steps.usesTable) || (doubles && rest.steps.addends > 0))
      return false;
    joined.extent.channels = rest.extent.channels;
    joined.store = rest.store;
    joined.border = rest.border;
    joined.parts = rest.parts;
    joined.steps.addends += rest.steps.addends;
    joined.steps.usesTable |= rest.steps.usesTable;
    return canTile(joined);
  }

  static int64_t tapsOf(SweepOp producer) {
    const schedule::Sweep sweep = describe(producer);
    const auto *product = sweep.source.getIf<schedule::Product>();
    return product ? product->terms[0].taps() : 0;
  }

  LogicalResult matchAndRewrite(SweepOp consumer, PatternRewriter &rewriter) const override {
    auto load = llvm::dyn_cast<LoadOp>(consumer.source());
    if (!load || !consumer.grid())
      return rewriter.notifyMatchFailure(consumer, "does not load a grid to store one");
    SweepOp producer = soleProducer(load.getInput());
    if (!canContinue(producer, consumer))
      producer = nullptr;

    // A sum can continue either of its operands. The heavier one may then take in the other.
    auto add = llvm::dyn_cast_if_present<BinaryOp>(load->getNextNode());
    SweepOp other = add ? soleProducer(add.getOther()) : nullptr;
    if (canContinue(other, consumer) && (!producer || tapsOf(other) > tapsOf(producer))) {
      rewriter.modifyOpInPlace(add, [&] { add.getOtherMutable().assign(load.getInput()); });
      producer = other;
    }
    if (!producer)
      return rewriter.notifyMatchFailure(consumer, "has no producer that can take its steps");

    join(producer, consumer, rewriter);
    return llvm::success();
  }
};

/// conv(a) + conv(b) is one longer sum. That covers a shortcut, and the frames of a 3-D
/// convolution.
struct JoinTerms : FusionPattern {
  using FusionPattern::FusionPattern;

  LogicalResult matchAndRewrite(SweepOp sweep, PatternRewriter &rewriter) const override {
    auto own = llvm::dyn_cast<ConvolveOp>(sweep.source());
    auto add = llvm::dyn_cast_if_present<BinaryOp>(sweep.source()->getNextNode());
    const bool isSum = add && add.function().kind == ops::BinaryKind::Add;
    auto other = own && isSum ? bareSource<ConvolveOp>(add.getOther()) : nullptr;
    if (!other || !shareAScript(sweep, other.getParentOp()))
      return rewriter.notifyMatchFailure(sweep, "is not the sum of two convolutions");
    SweepOp absorbed = other.getParentOp();
    ConvolveOp first = own, second = other;
    schedule::Convolve longer = describeConvolve(first), later = describeConvolve(second);
    if (later.terms[0].taps() > longer.terms[0].taps()) {
      std::swap(first, second);
      std::swap(longer, later);
    }
    llvm::append_range(longer.terms, later.terms);
    schedule::Sweep joined = describe(sweep);
    joined.source = longer;
    --joined.steps.addends;
    if (longer.doubles || later.doubles || later.bandPlanes != 0 ||
        !later.terms[0].canFollow(longer.terms[0]) || !canTile(joined))
      return rewriter.notifyMatchFailure(sweep, "the terms are unlike, or do not fit");
    if (!later.terms[0].isPointwise() &&
        costOf(joined) > costOf(describe(sweep)) + costOf(describe(absorbed)))
      return rewriter.notifyMatchFailure(sweep, "joining does not pay");

    const auto both = [&](auto operands) {
      llvm::SmallVector<Value> values = (first.*operands)();
      llvm::append_range(values, (second.*operands)());
      return values;
    };
    rewriter.setInsertionPoint(own);
    auto sum = ConvolveOp::create(rewriter, own.getLoc(), own.getType(),
                                  both(&ConvolveOp::getInputs), both(&ConvolveOp::getWeights),
                                  both(&ConvolveOp::getBiases), nullptr, nullptr);
    if (own.getProducts() || other.getProducts())
      sum.setProducts(own.productsPerValue() + other.productsPerValue());
    rewriter.replaceOp(add, sum);
    rewriter.eraseOp(own);
    absorb(sweep, absorbed, rewriter);
    return llvm::success();
  }
};

struct StreamAttention : FusionPattern {
  using FusionPattern::FusionPattern;

  LogicalResult matchAndRewrite(SweepOp sweep, PatternRewriter &rewriter) const override {
    auto mix = llvm::dyn_cast<MultiplyOp>(sweep.source());
    LoadOp splitting = splittingBefore(mix);
    SoftmaxOp softmax = softmaxBefore(mix);
    auto scores = softmax ? bareSource<MultiplyOp>(softmax.getInput()) : nullptr;
    if (!scores)
      return rewriter.notifyMatchFailure(sweep, "is not a product of a softmax of a product");
    const GridType keys = gridTypeOf(scores.getOther());
    const GridType values = gridTypeOf(mix.getOther());
    if (keys.getFormat() != Format::Bfp16 || values.getFormat() != Format::Bfp16Transposed ||
        keys.getPixels() != values.getPixels())
      return rewriter.notifyMatchFailure(sweep, "keys and values do not pair up");
    if (!shareAKernelSet(sweep, softmax.getParentOp()))
      return rewriter.notifyMatchFailure(sweep, "no kernel set has a softmax and these steps");
    schedule::Sweep attention = describe(sweep);
    attention.source = describeAttention(keys, values);
    if (!canTile(attention))
      return rewriter.notifyMatchFailure(sweep, "the values are too wide for a core's sums");

    rewriter.setInsertionPoint(mix);
    rewriter.replaceOpWithNewOp<AttendOp>(mix, mix.getType(), scores.getInput(), scores.getOther(),
                                          mix.getOther());
    if (splitting)
      absorb(sweep, splitting->getParentOp(), rewriter);
    absorb(sweep, softmax->getParentOp(), rewriter);
    absorb(sweep, scores->getParentOp(), rewriter);
    return llvm::success();
  }
};

struct FoldUpsampling : FusionPattern {
  using FusionPattern::FusionPattern;

  mutable dd::DerivedConstants foldedWeights;

  Value foldWeights(Value weights, bool staysSplit, PatternRewriter &rewriter) const {
    const WeightShape shape = WeightShape::of(weights);
    return foldedWeights.derive(
        rewriter, weights.getDefiningOp<dd::ConstantOp>(),
        dd::fromTensorType({ops::DType::Bfp16, {4, shape.outputs, 2, 2, shape.depth}, staysSplit},
                           rewriter.getContext()),
        /*how=*/{}, [&](const ops::Tensor &tensor) { return foldUpsampling(tensor, staysSplit); });
  }

  LogicalResult matchAndRewrite(SweepOp sweep, PatternRewriter &rewriter) const override {
    auto convolve = llvm::dyn_cast<ConvolveOp>(sweep.source());
    if (!convolve)
      return rewriter.notifyMatchFailure(sweep, "is no convolution");
    schedule::Sweep folded = describe(sweep);
    schedule::Convolve doubling = describeConvolve(convolve);
    if (folded.steps.addends != 0 || folded.store != schedule::Format::Bf16 ||
        folded.parts != schedule::Parts::Whole)
      return rewriter.notifyMatchFailure(sweep, "has addends, or does not store plain BF16");
    UpsampleOp upsample = upsamplingBefore(convolve);
    if (!upsample)
      return rewriter.notifyMatchFailure(sweep, "is no lone 3x3 convolution of an upsampling");
    auto load = bareSource<LoadOp>(convolve.getInputs()[0]);
    const GridType small = upsample.getInput().getType();
    folded.extent = {small.getPixels(), small.getWidth(), folded.extent.channels};
    doubling.terms[0].tapRows = doubling.terms[0].tapColumns = 2;
    doubling.doubles = true;
    folded.source = doubling;
    if (!canTile(folded))
      return rewriter.notifyMatchFailure(sweep, "the folded convolution does not fit");

    SweepOp encode = load.getParentOp();
    const GridType encoded = encode.grid().getType();
    rewriter.modifyOpInPlace(encode, [&] {
      load.getInputMutable().assign(upsample.getInput());
      encode.getResult(0).setType(
          rewriter.getType<GridType>(small.getPixels(), small.getWidth(), encoded.getChannels(),
                                     Format::Bfp16, encoded.getBorder(), encoded.getParts()));
    });
    const Value weights = foldWeights(convolve.getWeights()[0], encoded.isSplit(), rewriter);
    rewriter.modifyOpInPlace(convolve, [&] { convolve.getWeightsMutable().assign(weights); });
    absorb(sweep, upsample->getParentOp(), rewriter);
    return llvm::success();
  }
};

/// Statistics are gathered while the producer writes.
struct JoinMoments : FusionPattern {
  using FusionPattern::FusionPattern;

  LogicalResult matchAndRewrite(SweepOp sweep, PatternRewriter &rewriter) const override {
    auto load = llvm::dyn_cast<LoadOp>(sweep.source());
    auto producer = load ? load.getInput().getDefiningOp<SweepOp>() : nullptr;
    if (!producer || sweep.grid() || sweep.hasSteps())
      return rewriter.notifyMatchFailure(sweep, "does not just gather another sweep's moments");
    if (!producer.moments()) {
      schedule::Sweep joined = describe(producer);
      joined.gathersMoments = true;
      if (!canTile(joined) || !shareAKernelSet(producer, sweep))
        return rewriter.notifyMatchFailure(sweep, "the producer has no room for moments");
      rewriter.setInsertionPoint(producer);
      auto both =
          SweepOp::create(rewriter, producer.getLoc(),
                          mlir::TypeRange{producer.grid().getType(), sweep.moments().getType()},
                          producer.getChannels(), TilingAttr());
      rewriter.inlineRegionBefore(producer.getBodyRegion(), both.getBodyRegion(),
                                  both.getBodyRegion().end());
      rewriter.replaceOp(producer, both.grid());
      producer = both;
    }
    rewriter.replaceOp(sweep, producer.moments());
    return llvm::success();
  }
};

/// Nests the sweeps that encode a convolution's inputs, in whichever combination is fastest.
struct StageInputs : FusionPattern {
  using FusionPattern::FusionPattern;

  static SweepOp stageable(Value input) {
    SweepOp producer = soleProducer(input);
    const bool suits = producer && !stagingOf(input) && !gridTypeOf(input).isSplit() &&
                       llvm::isa<LoadOp>(producer.source()) && producer.getOps<BinaryOp>().empty();
    return suits ? producer : nullptr;
  }

  LogicalResult matchAndRewrite(SweepOp sweep, PatternRewriter &rewriter) const override {
    auto convolve = llvm::dyn_cast<ConvolveOp>(sweep.source());
    if (!convolve)
      return rewriter.notifyMatchFailure(sweep, "is no convolution");
    const auto producers = llvm::map_to_vector(convolve.getInputs(), stageable);

    unsigned bestSet = 0;
    double bestCost = std::numeric_limits<double>::infinity();
    for (unsigned set = 0; set < 1U << producers.size(); ++set) {
      schedule::Convolve staging = describeConvolve(convolve);
      double cost = 0;
      core::KernelSets kernelSets = setsThatRun(sweep);
      for (const auto [index, producer] : llvm::enumerate(producers)) {
        if (producer && (set >> index & 1) != 0) {
          staging.terms[index].staged = describeSteps(producer);
          kernelSets &= setsThatRun(producer);
        } else if (producer) {
          cost += costOf(describe(producer));
        }
      }
      if (kernelSets == 0)
        continue;
      schedule::Sweep candidate = describe(sweep);
      candidate.source = staging;
      cost += costOf(candidate);
      if (cost < bestCost)
        std::tie(bestSet, bestCost) = std::pair(set, cost);
    }
    if (bestSet == 0)
      return rewriter.notifyMatchFailure(sweep, "staging does not pay");

    for (const auto [index, producer] : llvm::enumerate(producers)) {
      if (!producer || (bestSet >> index & 1) == 0)
        continue;
      sweep->setLoc(rewriter.getFusedLoc({sweep.getLoc(), producer->getLoc()}));
      rewriter.moveOpBefore(producer, convolve);
    }
    return llvm::success();
  }
};

/// A convolution stores its result as blocks with a border, where the tiles that the border adds
/// cost less than a sweep that only encodes.
struct StoreBlocks : FusionPattern {
  using FusionPattern::FusionPattern;

  LogicalResult matchAndRewrite(SweepOp encode, PatternRewriter &rewriter) const override {
    auto load = llvm::dyn_cast<LoadOp>(encode.source());
    SweepOp producer = load ? soleProducer(load.getInput()) : nullptr;
    auto convolve = producer ? llvm::dyn_cast<ConvolveOp>(producer.source()) : nullptr;
    if (!convolve || !encode.grid() || encode.hasSteps() || encode->getParentOfType<SweepOp>())
      return rewriter.notifyMatchFailure(encode, "does not just encode a convolution's result");
    // The border moves the tiles by a pixel, and blocks can be fetched only in whole quads.
    if (!llvm::all_of(convolve.getInputs(), stagingOf))
      return rewriter.notifyMatchFailure(encode, "the convolution fetches blocks");
    const schedule::Sweep first = describe(producer);
    const schedule::Sweep second = describe(encode);
    schedule::Sweep joined = first;
    joined.extent.channels = second.extent.channels;
    joined.store = second.store;
    joined.border = second.border;
    if (first.parts != schedule::Parts::Whole || second.parts != schedule::Parts::Whole ||
        second.gathersMoments || costOf(joined) >= costOf(first) + costOf(second))
      return rewriter.notifyMatchFailure(encode, "joining does not pay");
    join(producer, encode, rewriter);
    return llvm::success();
  }
};

struct FusePass : impl::FuseBase<FusePass> {
  template <typename Pattern>
  LogicalResult apply(TilingSearch &search) {
    mlir::RewritePatternSet patterns(&getContext());
    patterns.add<Pattern>(&getContext(), search);
    return mlir::applyPatternsGreedily(
        getOperation(), std::move(patterns),
        mlir::GreedyRewriteConfig().setUseTopDownTraversal().setRegionSimplificationLevel(
            mlir::GreedySimplifyRegionLevel::Disabled));
  }

  // One after the other, because each relies on what the later ones have not done yet.
  template <typename... Patterns>
  void applyInOrder() {
    TilingSearch search;
    if ((failed(apply<Patterns>(search)) || ...))
      signalPassFailure();
  }

  void runOnOperation() override {
    // A longer sum frees the place of an addend, so steps are joined again after it.
    applyInOrder<JoinSteps, FoldUpsampling, JoinTerms, JoinSteps, StreamAttention, JoinMoments,
                 StageInputs, StoreBlocks>();
  }
};

} // namespace
} // namespace npuvae::tile
