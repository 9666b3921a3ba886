#include "compiler/schedule/sources/pixelwise.h"

#include "compiler/schedule/script_cycles.h"
#include "compiler/schedule/sweep_routing.h"

namespace npuvae::schedule {

CoreNeeds Pixelwise::planGather(SweepPlan &plan, Gather gather, int64_t fetches) const {
  constexpr int64_t kResultSlots = 4;
  constexpr int64_t kTableBytes = sizeof(core::AffineTable);
  gather.parts = inputParts;
  gather.window.planes *= inputParts;
  plan.gather = gather;
  for (int64_t fetch = 0; fetch < fetches; ++fetch) {
    plan.fetches.push_back({gather.window});
    plan.fetches.back().window.firstPlane += fetch;
  }
  const bool usesTable = plan.sweep.steps.usesTable;
  plan.weightChunks = usesTable ? plan.passes : 0;
  return {.activationChunkBytes = device::kCoreRows * gather.pieceBytes,
          .weightChunkBytes = usesTable ? kTableBytes : 0,
          .resultSlots = kResultSlots,
          .workPieces = kResultSlots};
}

std::optional<MemtileProgram> Pixelwise::route(const SweepPlan &plan, int64_t stripTiles) const {
  // The addends share the source's gather.
  const int64_t fetches = std::ssize(plan.fetches);
  Router router(plan);
  router.addGatherRing(fetches * inputParts * plan.gather.unitBytes());
  router.routeWeightChunks();
  for (int64_t pass = 0; pass < plan.passes; ++pass)
    router.routeGather(plan.gather, fetches);
  return router.assign(router.unitPerPass(), 2);
}

double Pixelwise::tileCycles(const SweepPlan &plan, double sourceCycles) {
  return pieceCycles(plan, sourceCycles, plan.sourceFetches()) *
         static_cast<double>(plan.passes * plan.tiling.pieces());
}

double Pixelwise::coreCycles(const SweepPlan &plan) const {
  const double move =
      kSlotCycles + callCycles<core::Opcode::Copy>(kAnyBuffer, kOtherBuffer, core::kPieceBytes);
  return tileCycles(plan, move * static_cast<double>(plan.sourceFetches()));
}

} // namespace npuvae::schedule
