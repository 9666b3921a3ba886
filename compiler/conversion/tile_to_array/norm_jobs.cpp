// Moments travel through DRAM as [phase][column][pass][core row] records, because columns have no
// other way to reach each other, and a core's memory does not last from run to run.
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
/// About the time to set one column up, to merge a record, and to pool and tabulate a plane.
constexpr double kOneColumnCycles = timing::fromMicroseconds(15);
constexpr double kRecordCycles = timing::fromMicroseconds(0.3);
constexpr double kPlaneCycles = timing::fromMicroseconds(3);

Leg linearLeg(mlir::Value buffer, int64_t bytes) {
  return {buffer, {.length = schedule::toWords(bytes)}};
}

} // namespace

Phase flushMoments(tile::SweepOp sweep, const SweepPlan &plan, int64_t columns, Storage &storage) {
  const int64_t columnBytes = plan.passes * kPassBytes;
  const int64_t earlier = storage.bytesOf(sweep.moments());
  Leg leg =
      linearLeg(storage.bufferOf(sweep.moments(), earlier + columns * columnBytes), columnBytes);
  leg.offset = earlier;
  leg.perStrip = columnBytes;

  schedule::MemtilePlan memtile;
  const auto records = memtile.addStaging(columnBytes, 1);
  for (int row = 0; row < kCoreRows; ++row)
    memtile.write(overlay::resultPath(row).memtileIn, records,
                  {schedule::contiguous(kMomentsBytes), schedule::every(kPassBytes, plan.passes)},
                  row * kMomentsBytes);
  memtile.read(overlay::resultPath(0).memtileOut, records, {schedule::contiguous(columnBytes)});

  Phase phase{.grid = {.across = columns},
              .strips = columns,
              .store = {{leg}},
              .memtile = memtile.assign().value_or(schedule::MemtileProgram()),
              .onlySendsMemory = true};
  const int64_t coreBytes = plan.passes * kMomentsBytes;
  phase.rings.set(Fifo::Results, plan.momentsAddress, coreBytes, coreBytes, 1);
  return phase;
}

// Each of the four cores of one column writes every fourth plane of the table. It merges and pools
// only those planes, unless a group may span several.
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

  const int64_t momentsBytes = storage.bytesOf(norm.getMoments());
  const int64_t columns = momentsBytes / (gathered.passes * kPassBytes);
  phase.fetch.legs = {linearLeg(storage.findBuffer(norm.getMoments()), momentsBytes),
                      linearLeg(storage.constant(packNormWeights(norm), tablePasses * kPassBytes),
                                tablePasses * kPassBytes)};
  const int64_t tableBytes = tablePasses * kCoreRows * kTableBytes;
  phase.store.legs = {linearLeg(storage.bufferOf(norm, tableBytes), tableBytes)};
  schedule::MemtilePlan memtile;
  routeChunks(memtile, overlay::kActivations, kPassBytes);
  schedule::joinResults(memtile, {kTableBytes, 0, {schedule::contiguous(kTableBytes)}}, 2);
  phase.memtile = memtile.assign().value_or(schedule::MemtileProgram());

  const int64_t groupChannels = channels / static_cast<int64_t>(norm.getGroups());
  const auto epsilon = std::bit_cast<int32_t>(norm.getEpsilon().convertToFloat());
  const bool sharesPlanes = kPlaneChannels % groupChannels != 0;
  phase.script = [=, &gathered](const ScriptBuilder &script, const Phase &) {
    const schedule::Tiling &tiling = gathered.tiling;
    const Index own = script.coreRow * kMomentsBytes;
    script.call(Opcode::Fill, {merged, tablePasses * kPassBytes, 0});
    script.forEach(columns, [&](Index) {
      script.forEach(gathered.passes, [&](Index pass) {
        script.with(Fifo::Activations, [&](Index records) {
          const auto merge = [&](const Index &planeInPass) {
            const Index plane = merged + (pass * tiling.planes + planeInPass) * kMomentsBytes;
            const Index first = records + planeInPass * (tiling.coresPerPlane() * kMomentsBytes);
            for (int64_t record = 0; record < tiling.coresPerPlane(); ++record)
              script.call(Opcode::MergeMoments, {plane, first + record * kMomentsBytes});
          };
          if (sharesPlanes) {
            for (int64_t planeInPass = 0; planeInPass < tiling.planes; ++planeInPass)
              merge(planeInPass);
            return;
          }
          // The pass has one of this core's planes if it has the next.
          const int64_t passesInTurn = tiling.coresPerPlane();
          const Index wait =
              (pass + (passesInTurn - script.coreRow / tiling.planes)) % passesInTurn;
          script.ifLess(wait, 1, [&] { merge(script.coreRow % tiling.planes); });
        });
      });
    });
    if (sharesPlanes) {
      script.call(Opcode::PoolGroups, {merged, channels, groupChannels});
    } else {
      const auto pool = [&](const Index &plane, int64_t itsChannels) {
        script.call(Opcode::PoolGroups,
                    {merged + plane * kMomentsBytes, itsChannels, groupChannels});
      };
      const int64_t fullPlanes = channels / kPlaneChannels;
      script.forEach((fullPlanes + kCoreRows - 1 - script.coreRow) / kCoreRows,
                     [&](Index pass) { pool(pass * kCoreRows + script.coreRow, kPlaneChannels); });
      // Pooling a last, short plane is of no use to three of the cores, and does no harm.
      if (channels % kPlaneChannels != 0)
        pool(fullPlanes, channels % kPlaneChannels);
    }
    script.forEach(tablePasses, [&](Index pass) {
      script.with(Fifo::Activations, [&](Index weights) {
        script.with(Fifo::Results, [&](Index table) {
          script.call(Opcode::NormTable,
                      {table, merged + own + pass * kPassBytes, weights + own, epsilon});
        });
      });
    });
  };
  const double coresWithTheSame = sharesPlanes ? kCoreRows : 1;
  phase.roundCycles =
      coresWithTheSame * (static_cast<double>(columns * gathered.passes) * kRecordCycles +
                          static_cast<double>(tablePasses) * kPlaneCycles);
  return Job{{phase}, kOneColumnCycles + phase.roundCycles, "one column"};
}

} // namespace npuvae::lowering
