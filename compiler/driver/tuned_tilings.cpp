#include "compiler/driver/tuned_tilings.h"

#include "compiler/dialect/tile/describe.h"
#include "compiler/schedule/search.h"
#include "compiler/schedule/sources/convolve.h"
#include "device/overlay.h"
#include "meta/tuning/conv_problem.h"
#include "support/error.h"

namespace npuvae::compiler {

#define GEN_PASS_DEF_APPLYTUNEDTILINGS
#include "compiler/driver/passes.pass-decls.inc"

namespace {

/// Raise this when a change to the lowering or the cycle model could change which tiling wins.
constexpr int kTilingRevision = 1;

std::string spellSteps(const schedule::Steps &steps) {
  return fmt::format("{}.{}.{}.{:d}", steps.addends, steps.cheapSteps, steps.exponentials,
                     steps.usesTable);
}

/// The convolution as the matrix kernel sees it, which is after any unfolding.
meta::ConvProblem problemOf(const schedule::Sweep &sweep) {
  const schedule::Term &term = sweep.source.get<schedule::Convolve>().terms[0];
  const auto axis = [&](int64_t taps) {
    const int64_t padding = term.halo == 0 ? 0 : taps - 1;
    return ops::ConvAxis{taps, 1, 1, padding / 2, padding - padding / 2};
  };
  const ops::ConvGeometry geometry{axis(term.tapRows), axis(term.tapColumns), 1, term.depth,
                                   sweep.extent.channels};
  const auto inputs = [](const ops::ConvAxis &along, int64_t outputs) {
    return outputs + along.taps - 1 - along.padBefore - along.padAfter;
  };
  return {geometry, inputs(geometry.down, sweep.extent.rows()),
          inputs(geometry.across, sweep.extent.width)};
}

std::string spellFusion(const schedule::Sweep &sweep) {
  const auto &convolve = sweep.source.get<schedule::Convolve>();
  std::string text;
  const auto add = [&](bool applies, const std::string &feature) {
    text += applies ? "+" + feature : "";
  };
  for (const auto &[index, term] : llvm::enumerate(convolve.terms)) {
    add(index > 0, fmt::format("shortcut{}", term.depth));
    add(term.halo > term.tapRows / 2, "border");
    add(term.staged.has_value(), "staged" + spellSteps(term.staged.value_or(schedule::Steps{})));
  }
  add(convolve.doubles, "doubling");
  add(convolve.bandPlanes != 0, fmt::format("bands{}", convolve.bandPlanes));
  add(sweep.steps != schedule::Steps{}, "steps" + spellSteps(sweep.steps));
  add(sweep.parts != schedule::Parts::Whole, "split");
  add(sweep.gathersMoments, "moments");
  add(sweep.store == schedule::Format::Bfp16, "encoded");
  add(sweep.store == schedule::Format::Bfp16Transposed, "transposed");
  return text;
}

schedule::Tiling legalTiling(const schedule::Sweep &sweep, const meta::TunedAlgorithm &tuned) {
  const std::string wanted = tuned.describe();
  for (const schedule::TilingChoice &choice : schedule::rankTilings(sweep))
    if (algorithmOf(choice.tiling).describe() == wanted && firstRoutable(sweep, {&choice, 1}))
      return choice.tiling;
  throw Error("{} is no tiling that fits this convolution", wanted);
}

class ApplyTunedTilingsPass : public impl::ApplyTunedTilingsBase<ApplyTunedTilingsPass> {
public:
  using ApplyTunedTilingsBase::ApplyTunedTilingsBase;
  explicit ApplyTunedTilingsPass(const meta::TuningDb &database) : opened_(&database) {}

  void runOnOperation() override {
    if (opened_)
      return apply(*opened_);
    apply(meta::TuningDb(databasePath.getValue(), [&](const std::string &message) {
      mlir::emitWarning(getOperation().getLoc(), message);
    }));
  }

private:
  void apply(const meta::TuningDb &database) {
    for (tile::SweepOp op : getOperation().getOps<tile::SweepOp>()) {
      if (!llvm::isa<tile::ConvolveOp>(op.source()))
        continue;
      const schedule::Sweep sweep = tile::describe(op);
      const meta::TuningRecord key = emptyRecordFor(sweep);
      database.consult(
          key.problem, key.device, key.revision, [&](const meta::TunedAlgorithm &tuned) {
            op.setTilingAttr(tile::toAttribute(legalTiling(sweep, tuned), &getContext()));
          });
    }
  }

  const meta::TuningDb *opened_ = nullptr;
};

} // namespace

meta::TuningRecord emptyRecordFor(const schedule::Sweep &sweep) {
  return {problemOf(sweep).key() + spellFusion(sweep), "xdna2",
          fmt::format("{}.{}", overlay::identity(), kTilingRevision)};
}

meta::TunedAlgorithm algorithmOf(const schedule::Tiling &tiling) {
  return {.name = fmt::format("{}{}", tiling.resident ? "resident" : "streamed",
                              tiling.keepsWeights ? "-weights-kept" : ""),
          .parameters = {{"rows", tiling.rows},
                         {"width", tiling.width},
                         {"planes", tiling.planes},
                         {"blocks", tiling.blocks}}};
}

std::unique_ptr<mlir::Pass> createApplyTunedTilings(const meta::TuningDb &database) {
  return std::make_unique<ApplyTunedTilingsPass>(database);
}

} // namespace npuvae::compiler
