// Moments travel through DRAM as [column][pass][core row] records, because columns have no other
// way to reach each other.
#include "compiler/conversion/tile_to_array/jobs.h"
#include "compiler/schedule/sweep_routing.h"
#include "device/timing.h"

#include <bit>

namespace npuvae::lowering {
namespace {

using namespace core;
using device::kCoreRows;
using schedule::SweepPlan;

constexpr int64_t kPassBytes = kCoreRows * kMomentsBytes;
constexpr int64_t kTableBytes = sizeof(AffineTable);
constexpr double kNormTableCycles = timing::fromMicroseconds(50);

mlir::Value momentsBuffer(mlir::Value moments, const SweepPlan &plan, Storage &storage) {
  return storage.bufferOf(moments, plan.workingColumns() * plan.passes * kPassBytes);
}

Leg linearLeg(mlir::Value buffer, int64_t bytes) {
  return {buffer, {.length = schedule::toWords(bytes)}};
}

/// Each core's chunks of results go to DRAM side by side.
schedule::MemtileProgram withJoinedResults(schedule::MemtilePlan memtile, int64_t chunkBytes) {
  schedule::joinResults(memtile, {chunkBytes, 0, {schedule::contiguous(chunkBytes)}}, 2);
  return memtile.assign().value_or(schedule::MemtileProgram());
}

} // namespace

Phase flushMoments(tile::SweepOp sweep, const SweepPlan &plan, Storage &storage) {
  Phase phase{.strips = plan.workingColumns(), .stripsAcross = plan.workingColumns()};
  Leg leg = linearLeg(momentsBuffer(sweep.moments(), plan, storage), plan.passes * kPassBytes);
  leg.perStrip = plan.passes * kPassBytes;
  phase.store.legs = {leg};
  phase.memtile = withJoinedResults({}, kMomentsBytes);
  phase.rings.set(Fifo::Results, plan.workAddress, kMomentsBytes, kMomentsBytes, 2);
  phase.script = [&plan](const ScriptBuilder &script) {
    script.forEach(plan.passes, [&](Index pass) {
      script.with(Fifo::Results, [&](Index slot) {
        script.call(Opcode::Copy,
                    {slot, plan.momentsAddress + pass * kMomentsBytes, kMomentsBytes});
      });
    });
  };
  return phase;
}

// The four cores of one column all merge and pool every channel, since a group may span planes.
// Each then writes a quarter of the table.
llvm::FailureOr<Job> lowerNormTable(tile::NormTableOp norm, const SweepPlan &gathered,
                                    Storage &storage) {
  const int64_t channels = gathered.sweep.extent.channels;
  const int64_t tablePasses = ceilDiv(gathered.passes * gathered.tiling.planes, kCoreRows);
  Phase phase;
  schedule::CoreMemory memory;
  memory.takeRing(phase.rings, Fifo::Activations, kPassBytes);
  memory.takeRing(phase.rings, Fifo::Results, kTableBytes);
  const int64_t merged = memory.take(tablePasses * kPassBytes);
  if (memory.overflows())
    return norm.emitError("the statistics of ") << channels << " channels overflow a core's memory";

  phase.fetch.legs = {linearLeg(momentsBuffer(norm.getMoments(), gathered, storage),
                                gathered.workingColumns() * gathered.passes * kPassBytes),
                      linearLeg(storage.constant(packNormWeights(norm), tablePasses * kPassBytes),
                                tablePasses * kPassBytes)};
  const int64_t tableBytes = tablePasses * kCoreRows * kTableBytes;
  phase.store.legs = {linearLeg(storage.bufferOf(norm, tableBytes), tableBytes)};
  schedule::MemtilePlan memtile;
  routeChunks(memtile, overlay::kActivations, kPassBytes);
  phase.memtile = withJoinedResults(memtile, kTableBytes);

  const int64_t groupChannels = channels / static_cast<int64_t>(norm.getGroups());
  const auto epsilon = std::bit_cast<int32_t>(norm.getEpsilon().convertToFloat());
  phase.script = [=, &gathered](const ScriptBuilder &script) {
    const schedule::Tiling &tiling = gathered.tiling;
    script.call(Opcode::Fill, {merged, tablePasses * kPassBytes, 0});
    script.forEach(gathered.workingColumns(), [&](Index) {
      script.forEach(gathered.passes, [&](Index pass) {
        script.with(Fifo::Activations, [&](Index records) {
          const Index firstPlane = merged + pass * (tiling.planes * kMomentsBytes);
          for (int64_t row = 0; row < kCoreRows; ++row)
            script.call(Opcode::MergeMoments,
                        {firstPlane + row / tiling.coresPerPlane() * kMomentsBytes,
                         records + row * kMomentsBytes});
        });
      });
    });
    script.call(Opcode::PoolGroups, {merged, channels, groupChannels});
    const Index own = script.coreRow * kMomentsBytes;
    script.forEach(tablePasses, [&](Index pass) {
      script.with(Fifo::Activations, [&](Index weights) {
        script.with(Fifo::Results, [&](Index table) {
          script.call(Opcode::NormTable,
                      {table, merged + own + pass * kPassBytes, weights + own, epsilon});
        });
      });
    });
  };
  return Job{{phase}, kNormTableCycles, "one column"};
}

} // namespace npuvae::lowering
