#include "compiler/schedule/sources/product.h"

#include "compiler/schedule/script_cycles.h"

#include <algorithm>
#include <numeric>

namespace npuvae::schedule {
namespace {

using namespace core;
using device::kCoreRows;

/// With more blocks, a chunk overflows a core's memory whatever the sweep.
constexpr int64_t kMaxChunkBlocks = 48;
/// The slabs of a term that is fetched again for every pass stay below this.
constexpr int64_t kSlabBytes = 64 << 10;

Window inputWindow(const SweepPlan &plan, const Term &term, int64_t planes, int64_t turns) {
  Window window = plan.tileWindow(planes, turns);
  window.margin += term.halo;
  window.rows += term.extraRows();
  window.columns += term.extraColumns();
  return window;
}

/// Shares the input tile out in the way that leaves each core the fewest pieces.
Gather planStaging(const SweepPlan &plan, const Term &term, const TermPlan &input) {
  Gather best{};
  for (int64_t planes = kCoreRows; planes >= 1; planes /= 2) {
    const int64_t pixels = input.rows * input.pitch;
    const int64_t pieces = ceilDiv(pixels * planes, kCoreRows * kPiecePixels);
    const int64_t passes = ceilDiv(input.planes(), planes);
    // Where cores share a plane, the units must join without junk.
    const bool isAlone = planes == kCoreRows;
    const Gather gather{.planesPerPass = planes,
                        .passes = passes,
                        .unitPieces =
                            isAlone ? pieces : roundUp(pieces, stagedPiecesPerSlot(plan.sweep)),
                        .pitch = input.pitch,
                        .window = inputWindow(plan, term, planes, passes),
                        .overhangBytes = isAlone ? pieces * kPieceBytes - pixels * kPixelBytes : 0};
    if (best.passes == 0 || passes * gather.unitPieces < best.passes * best.unitPieces)
      best = gather;
  }
  return best;
}

/// The pieces that a core returns in one pass of staging, with the junk that fills the last slot.
int64_t returnedPieces(const Sweep &sweep, const Gather &staging) {
  return stagedSlots(sweep, staging) * stagedPiecesPerSlot(sweep);
}

/// Takes a pixel off each row of a staged tile, where that one is junk and saves the cores a piece.
void narrowRows(const SweepPlan &plan, const Term &term, TermPlan &input) {
  TermPlan narrow = input;
  --narrow.pitch;
  narrow.driftBytes = roundUp(input.rows, device::kWordBytes);
  const int64_t lastRunStart = (plan.tiling.width - 2 * kOperandRows) * kBlockBytes;
  const auto piecesOf = [&](const TermPlan &tile) {
    const Gather staging = planStaging(plan, term, tile);
    return staging.passes * staging.unitPieces;
  };
  if (narrow.pitch >= plan.tiling.width + term.extraColumns() &&
      narrow.driftBytes + narrow.pitch * kBlockBytes <= input.coreRowBytes &&
      narrow.driftBytes + lastRunStart % kBufferAlignment + term.extraColumns() * kBlockBytes <=
          kLatestStartInLine &&
      piecesOf(narrow) < piecesOf(input))
    input = narrow;
}

TermPlan planInputTile(const SweepPlan &plan, const Term &term, int64_t blocks) {
  TermPlan input{.blocks = blocks,
                 .rows = plan.tiling.tileRows() + term.extraRows(),
                 .pitch = roundUp(plan.tiling.width + term.extraColumns(), kQuadPixels)};
  // Taps shift the pixels by 9 bytes each, which is safe only in rows that start a 64-byte line.
  const bool shifts = term.extraColumns() > 0;
  input.coreRowBytes = roundUp(input.pitch * kBlockBytes, shifts ? kBufferAlignment : 1);
  input.memtileBlockBytes = input.rows * input.pitch * kBlockBytes;
  if (term.staged) {
    narrowRows(plan, term, input);
    const Gather &staging = input.staged.emplace(planStaging(plan, term, input));
    input.memtileBlockBytes =
        staging.coresPerPlane() * returnedPieces(plan.sweep, staging) * kPiecePixels * kBlockBytes;
  }
  input.coreBlockBytes = shifts ? input.rows * input.coreRowBytes : input.memtileBlockBytes;
  return input;
}

/// A core's DMA takes chunks of one size. So where the stream also carries BF16 pieces, four to a
/// chunk, the smaller kind of chunk is padded with junk.
int64_t padChunkForPieces(const Term &term, TermPlan &input) {
  constexpr int64_t kFourPieces = kCoreRows * kPieceBytes;
  constexpr int64_t kFourLines = kCoreRows * kBufferAlignment;
  const auto bytes = [&] { return input.chunkBlocks * input.coreBlockBytes; };
  if (term.extraColumns() == 0)
    return std::max(roundUp(bytes(), kFourLines), kFourPieces);
  while (bytes() < kFourPieces || bytes() % kFourLines != 0)
    input.coreBlockBytes += input.coreRowBytes;
  return bytes();
}

/// Gives a later term as many blocks at a time as fit the first term's chunks.
bool fitIntoChunks(const Term &term, TermPlan &input, const TermPlan &first,
                   const CoreNeeds &needs) {
  // Rows that are padded on their way must fill a chunk exactly, as the first term's do.
  if (!term.isPointwise()) {
    input.coreBlockBytes = first.coreBlockBytes;
    input.chunkBlocks = input.weightBlocks = first.chunkBlocks;
    return input.blocks % input.chunkBlocks == 0;
  }
  const int64_t fitWeights = needs.weightChunkBytes / term.weightBytesPerBlock();
  const int64_t fitInput = needs.activationChunkBytes / input.coreBlockBytes;
  input.chunkBlocks = largestDivisor(input.blocks, std::min(fitInput, fitWeights));
  input.weightBlocks = input.chunkBlocks * largestDivisor(input.blocks / input.chunkBlocks,
                                                          fitWeights / input.chunkBlocks);
  return fitInput > 0;
}

/// A slab holds whole chunks, and the input whole slabs.
int64_t slabPlanesOf(const TermPlan &input) {
  const int64_t fewest =
      std::min(input.planes(), std::lcm(input.chunkBlocks, kPlaneBlocks) / kPlaneBlocks);
  const int64_t fewestBytes = fewest * kPlaneBlocks * input.memtileBlockBytes;
  return fewest * largestDivisor(input.planes() / fewest, kSlabBytes / fewestBytes);
}

Fetch fetchOf(const SweepPlan &plan, const Term &term, const TermPlan &input) {
  if (input.staged)
    return {input.staged->window, Format::Bf16, true};
  const bool once = plan.tiling.resident;
  Window window = inputWindow(plan, term, input.planes(), once ? 1 : plan.products);
  window.columns = input.pitch;
  window.rereads = true;
  window.isTransposed = term.isTransposed;
  return {window, Format::Bfp16, once};
}

double stagingCycles(const SweepPlan &plan, const Steps &steps, const Gather &staging, int64_t halo,
                     bool unrolls) {
  // The script loops over result slots and over the pieces in each, and works out a piece's place
  // in the slot.
  const auto perSlot = static_cast<double>(stagedPiecesPerSlot(plan.sweep));
  const double inLoops = (kSlotCycles + kIndexCycles) / perSlot +
                         (perSlot == 1 ? 0 : (unrolls ? 1 : 3) * kIndexCycles);
  const auto [down, across] = plan.innerTiles(halo);
  const double maskedShare = 1 - static_cast<double>(unrolls ? down.count * across.count : 0) /
                                     static_cast<double>(plan.tilesDown * plan.tilesAcross);
  const double chunk = chunkCycles(plan, Fifo::Activations);
  // The first product then waits for the last piece to leave and for its own first chunk.
  return 2 * chunk + static_cast<double>(staging.passes * staging.unitPieces) *
                         std::max(chunk, inLoops + stagedPieceCycles(plan, steps, maskedShare));
}

/// Reorders [plane][quad][block] as [block][quad].
Pattern quadsIntoBlocks(int64_t planes, int64_t quads, int64_t blockBytes) {
  return {contiguous(kQuadBytes), every(blockBytes, kPlaneBlocks), every(kQuadBytes, quads),
          every(kPlaneBlocks * blockBytes, planes)};
}

/// Reorders transposed pieces, which come as [plane][row][block], as [block][row].
Pattern piecesIntoBlocks(int64_t planes, int64_t rows, int64_t blockBytes) {
  constexpr int64_t kRowBytes = kPiecePixels * kBlockBytes;
  return {contiguous(kRowBytes), every(blockBytes, kPlaneBlocks), every(kRowBytes, rows),
          every(kPlaneBlocks * blockBytes, planes)};
}

} // namespace

std::vector<Tiling> Product::tilingsLike(const Tiling &shape) const {
  std::vector<Tiling> tilings;
  const int64_t allBlocks = summedBlocks(terms[0]);
  for (int64_t blocks = 1; blocks <= std::min(allBlocks, kMaxChunkBlocks); ++blocks)
    if (allBlocks % blocks == 0)
      for (const bool keepsWeights : {false, true})
        for (const bool resident : {false, true})
          tilings.push_back(
              {shape.rows, shape.width, shape.planes, blocks, resident, keepsWeights});
  return tilings;
}

bool Product::unrolls(const Sweep &sweep) const {
  constexpr int64_t kMostSteps = 4;
  return terms.size() == 1 &&
         sweep.steps.count() + terms[0].staged.value_or(Steps()).count() <= kMostSteps;
}

int64_t Product::fewestBlocks(const Term &term) {
  return std::max(ceilDiv(term.depth, kBlockChannels), ceilDiv(kFewestTaps, term.taps()));
}

int64_t Product::summedBlocks(const Term &term) const {
  return roundUp(fewestBlocks(term), kPlaneBlocks);
}

bool Product::suitsMatrixKernel(const Tiling &tiling) const {
  // In wider rows a tap would start too far into a 64-byte line.
  return (tiling.width == 16 || (tiling.width == 32 && terms[0].tapColumns <= 4)) &&
         tiling.blocks >= 1 && summedBlocks(terms[0]) % tiling.blocks == 0;
}

bool Product::suitsTokensAsWeights(const Tiling &tiling) {
  return tiling.blocks % kPlaneBlocks == 0 && !tiling.keepsWeights;
}

std::optional<CoreNeeds> Product::planTerms(SweepPlan &plan, int64_t products) const {
  const Tiling &tiling = plan.tiling;
  plan.products = products;
  for (const Term &term : terms)
    plan.terms.push_back(planInputTile(plan, term, summedBlocks(term)));

  TermPlan &first = plan.terms[0];
  first.chunkBlocks = first.weightBlocks = tiling.blocks;
  const bool stages =
      std::ranges::any_of(terms, [](const Term &t) { return t.staged.has_value(); });
  const int64_t piecesPerSlot = stagedPiecesPerSlot(plan.sweep);
  CoreNeeds needs{.activationChunkBytes = stages || plan.sweep.steps.addends > 0
                                              ? padChunkForPieces(terms[0], first)
                                              : first.chunkBlocks * first.coreBlockBytes,
                  .weightChunkBytes = tiling.blocks * terms[0].weightBytesPerBlock(),
                  .resultChunkBytes = stages ? piecesPerSlot * kPackedPieceBytes : 0,
                  .workPieces = tiling.pieces()};

  int64_t allStagedSlots = 0;
  for (size_t index = 0; index < terms.size(); ++index) {
    const Term &term = terms[index];
    TermPlan &input = plan.terms[index];
    if ((index > 0 && !fitIntoChunks(term, input, first, needs)) ||
        input.chunkBlocks * term.taps() < kFewestTaps)
      return std::nullopt;
    plan.weightChunks += products * (input.blocks / input.weightBlocks);
    if (term.staged && input.staged) {
      // The shim sends the terms in order, and all staging comes before the first product.
      if (!std::ranges::all_of(plan.fetches, &Fetch::comesOnce))
        return std::nullopt;
      plan.weightChunks += term.staged->usesTable ? input.staged->passes : 0;
      allStagedSlots += input.staged->passes * stagedSlots(plan.sweep, *input.staged);
    } else {
      input.slabPlanes = tiling.resident ? input.planes() : slabPlanesOf(input);
    }
    plan.fetches.push_back(fetchOf(plan, term, input));
  }
  // Staging and each product must leave the ring on its first slot, where the sums begin.
  needs.resultSlots = std::gcd(tiling.pieces(), allStagedSlots);
  return needs;
}

double Product::productCycles(const SweepPlan &plan, int64_t resultPasses, int64_t outputs) const {
  // The script works out where the piece's sums lie, and takes its slot in a loop of its own.
  const double narrow = 2 * kIndexCycles + callCycles<Opcode::Narrow>(kAnyBuffer, kAnyBuffer);
  double cycles =
      pieceCycles(plan, narrow, 0) * static_cast<double>(resultPasses * plan.tiling.pieces());
  const double activations = chunkCycles(plan, Fifo::Activations);
  for (size_t index = 0; index < terms.size(); ++index) {
    const Term &term = terms[index];
    const TermPlan &input = plan.terms[index];
    const double weightChunksPerChunk =
        static_cast<double>(input.chunkBlocks) / static_cast<double>(input.weightBlocks);
    const double onCore = multiplyCycles(plan.tiling, input.chunkBlocks * term.taps(), outputs) +
                          (1 + weightChunksPerChunk) * kSlotCycles + kIndexCycles;
    const int64_t chunks = plan.products * (input.blocks / input.chunkBlocks);
    cycles +=
        static_cast<double>(chunks) *
        std::max({onCore, activations, weightChunksPerChunk * chunkCycles(plan, Fifo::Weights)});
    if (term.staged && input.staged)
      cycles += stagingCycles(plan, *term.staged, *input.staged, term.halo, unrolls(plan.sweep));
  }
  return cycles;
}

ProductRouter::ProductRouter(const SweepPlan &plan, int residentSlots) : Router(plan) {
  int64_t unitBytes = plan.sweep.steps.addends * plan.tileGather().unitBytes();
  const int reads = static_cast<int>(plan.products / plan.segments);
  for (const TermPlan &input : plan.terms) {
    const int64_t planeBytes = kPlaneBlocks * input.memtileBlockBytes;
    if (const std::optional<Gather> &staging = input.staged) {
      unitBytes = std::max(unitBytes, staging->unitBytes());
      termBuffers_.push_back(memtile().addStaging(
          input.driftBytes + staging->passes * staging->planesPerPass * planeBytes, reads));
    } else if (plan.tiling.resident) {
      termBuffers_.push_back(
          memtile().addRing(input.slabPlanes * planeBytes, residentSlots, reads));
    } else {
      termBuffers_.push_back(memtile().addRing(input.slabPlanes * planeBytes, 2));
    }
  }
  addGatherRing(unitBytes);
}

void ProductRouter::routeTokensAsWeights(const TokenRows &tokens, int slots) {
  const auto [rows, planes, planesTogether, areTransposed] = tokens;
  const int64_t rowBytes = planes * kPackedPieceBytes;
  const MemtilePlan::BufferId ring = memtile().addRing(rows * rowBytes, slots);
  memtile().write(overlay::kWeights.memtileIn, ring,
                  areTransposed ? Pattern{contiguous(rows * rowBytes)}
                                : quadsIntoBlocks(rows * planes, kPiecePixels / kQuadPixels,
                                                  kPiecePixels * kBlockBytes));
  const int64_t runBytes = planesTogether * kPackedPieceBytes;
  memtile().read(
      overlay::kWeights.memtileOut, ring,
      {contiguous(runBytes), every(rowBytes, rows), every(runBytes, planes / planesTogether)});
}

void ProductRouter::routeTerms(int64_t products) {
  for (size_t term = 0; term < plan().terms.size(); ++term) {
    const TermPlan &input = plan().terms[term];
    if (input.staged)
      routeStaging(input, *input.staged, termBuffers_[term]);
    else if (plan().tiling.resident)
      fetchSlab(term);
  }
  for (int64_t product = 0; product < products; ++product)
    routeProduct();
}

std::optional<MemtileProgram> ProductRouter::finish(const ResultUnits &results) const {
  if (std::optional<MemtileProgram> program = assign(results, 2))
    return program;
  // A product has a whole pass in which to write the last one's results, so one slot will do.
  return assign(results, 1);
}

void ProductRouter::fetchSlab(size_t term) {
  const TermPlan &input = plan().terms[term];
  const bool isTransposed = plan().sweep.source.getIf<Product>()->terms[term].isTransposed;
  memtile().write(overlay::kActivations.memtileIn, termBuffers_[term],
                  isTransposed
                      ? piecesIntoBlocks(input.slabPlanes, input.rows, input.memtileBlockBytes)
                      : quadsIntoBlocks(input.slabPlanes, input.rows * input.pitch / kQuadPixels,
                                        input.memtileBlockBytes));
}

void ProductRouter::deliverBlocks(const TermPlan &input, MemtilePlan::BufferId buffer,
                                  int64_t blocks) {
  const int64_t rowBytes = roundUp(input.pitch * kBlockBytes, device::kWordBytes);
  if (input.coreRowBytes == rowBytes && input.driftBytes == 0) {
    memtile().read(overlay::kActivations.memtileOut, buffer,
                   {contiguous(chunkBytes()), every(input.chunkBlocks * input.memtileBlockBytes,
                                                    blocks / input.chunkBlocks)});
  } else {
    memtile().read(overlay::kActivations.memtileOut, buffer,
                   {contiguous(input.coreRowBytes),
                    every(rowBytes, input.coreBlockBytes / input.coreRowBytes),
                    every(input.memtileBlockBytes, blocks)});
  }
}

void ProductRouter::routeStaging(const TermPlan &input, const Gather &staging,
                                 MemtilePlan::BufferId buffer) {
  for (int64_t pass = 0; pass < staging.passes; ++pass)
    routeGather(staging);
  const int64_t planeBytes = kPlaneBlocks * input.memtileBlockBytes;
  const int64_t squares = returnedPieces(plan().sweep, staging) * kPiecePixels / kOperandRows;
  for (int row = 0; row < kCoreRows; ++row)
    memtile().write(overlay::resultPath(row).memtileIn, buffer,
                    {contiguous(kOperandBytes), every(input.memtileBlockBytes, kPlaneBlocks),
                     every(kOperandBytes, squares),
                     every(staging.planesPerPass * planeBytes, staging.passes)},
                    input.driftBytes + row / staging.coresPerPlane() * planeBytes +
                        row % staging.coresPerPlane() * squares * kOperandBytes);
}

void ProductRouter::routeProduct() {
  for (size_t term = 0; term < plan().terms.size(); ++term) {
    const TermPlan &input = plan().terms[term];
    if (input.staged || plan().tiling.resident) {
      deliverBlocks(input, termBuffers_[term], input.blocks);
      continue;
    }
    for (int64_t plane = 0; plane < input.planes(); plane += input.slabPlanes) {
      fetchSlab(term);
      deliverBlocks(input, termBuffers_[term],
                    std::min(input.blocks, input.slabPlanes * kPlaneBlocks));
    }
  }
  if (plan().sweep.steps.addends > 0)
    routeGather(plan().tileGather(), plan().sweep.steps.addends);
}

} // namespace npuvae::schedule
