#include "compiler/dialect/tile/describe.h"
#include "compiler/dialect/tile/passes.h"
#include "compiler/schedule/search.h"

namespace npuvae::tile {

#define GEN_PASS_DEF_CHOOSETILINGS
#include "compiler/dialect/tile/passes.pass-decls.inc"

namespace {

struct ChooseTilingsPass : impl::ChooseTilingsBase<ChooseTilingsPass> {
  void runOnOperation() override {
    schedule::TilingSearch search;
    for (SweepOp sweep : getOperation().getOps<SweepOp>()) {
      if (sweep.getTiling())
        continue;
      const std::optional<schedule::TilingChoice> &choice = search.best(describe(sweep));
      if (!choice) {
        mlir::emitError(sweep.getLoc(), "no tiling of ")
            << sweep.getChannels() << " channels fits the array's memories and descriptors";
        return signalPassFailure();
      }
      sweep.setTilingAttr(toAttribute(choice->tiling, &getContext()));
    }
  }
};

} // namespace
} // namespace npuvae::tile
