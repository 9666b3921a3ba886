#include "runtime/cpu/memory.h"

#include "ops/error.h"
#include "ops/overloaded.h"

#include <limits>
#include <new>
#include <numeric>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace npuvae::cpu {
namespace {

constexpr int64_t kLineBytes = kLine * sizeof(float);
constexpr std::align_val_t kHugePage{2 << 20};

void appendBuffers(const std::vector<Step> &steps, std::vector<BufferId> &buffers) {
  for (const Step &step : steps)
    std::visit(Overloaded{
                   [&](const step::Scale &scale) { buffers.push_back(scale.factors); },
                   [&](const step::Add &add) { buffers.push_back(add.addend.buffer); },
                   [&](const step::Product &product) { buffers.push_back(product.right.buffer); },
                   [](const auto &) {},
               },
               step);
}

/// What a stage reads or writes. It may leave out constants, which are always live.
std::vector<BufferId> buffersOf(const Stage &stage) {
  std::vector<BufferId> buffers;
  std::visit(
      Overloaded{
          [&](const RowStage &rows) {
            buffers = {rows.source.matrix.buffer, rows.result.buffer};
            appendBuffers(rows.source.steps, buffers);
          },
          [&](const ConvStage &conv) {
            buffers = {conv.source.matrix.buffer, conv.filters.buffer, conv.result.buffer};
            appendBuffers(conv.source.steps, buffers);
            appendBuffers(conv.steps, buffers);
          },
          [&](const DirectStage &conv) {
            buffers = {conv.input.buffer, conv.result.buffer};
            appendBuffers(conv.steps, buffers);
          },
          [&](const SpreadStage &spread) { buffers = {spread.input.buffer, spread.result.buffer}; },
          [&](const FilterStage &filters) { buffers = {filters.result.buffer}; },
          [&](const PackStage &pack) { buffers = {pack.matrix.buffer, pack.result.buffer}; },
          [&](const NormStage &norm) { buffers = {norm.input.buffer, norm.factors}; },
      },
      stage);
  return buffers;
}

/// In stages, both ends included.
struct Lifetime {
  size_t first = std::numeric_limits<size_t>::max();
  size_t last = 0;

  void include(size_t stage) { *this = {std::min(first, stage), std::max(last, stage)}; }
  bool overlaps(const Lifetime &other) const { return first <= other.last && other.first <= last; }
};

std::vector<Lifetime> findLifetimes(const Plan &plan) {
  std::vector<Lifetime> lifetimes(plan.buffers.size());
  for (size_t stage = 0; stage < plan.stages.size(); ++stage)
    for (const BufferId buffer : buffersOf(plan.stages[stage]))
      lifetimes[buffer].include(stage);
  lifetimes[plan.input.buffer].include(0);
  lifetimes[plan.output.buffer].include(plan.stages.size());
  for (BufferId buffer = 0; buffer < plan.buffers.size(); ++buffer)
    if (!plan.buffers[buffer].constant.empty())
      lifetimes[buffer] = {0, plan.stages.size()};
  return lifetimes;
}

} // namespace

MemoryLayout layOutMemory(const Plan &plan) {
  const std::vector<Lifetime> lifetimes = findLifetimes(plan);
  const auto sizeOf = [&](BufferId id) { return roundUp(plan.buffers[id].bytes, kLineBytes); };
  std::vector<BufferId> largestFirst(plan.buffers.size());
  std::iota(largestFirst.begin(), largestFirst.end(), 0);
  std::ranges::sort(largestFirst, std::greater(),
                    [&](BufferId id) { return std::pair(sizeOf(id), id); });

  MemoryLayout layout{std::vector<int64_t>(plan.buffers.size())};
  const auto offsetOf = [&](BufferId id) { return layout.offsets[id]; };
  std::vector<BufferId> placedByOffset;
  for (const BufferId buffer : largestFirst) {
    int64_t offset = 0;
    for (const BufferId other : placedByOffset)
      if (lifetimes[buffer].overlaps(lifetimes[other]) && offsetOf(other) < offset + sizeOf(buffer))
        offset = std::max(offset, offsetOf(other) + sizeOf(other));
    layout.offsets[buffer] = offset;
    layout.bytes = std::max(layout.bytes, offset + sizeOf(buffer));
    placedByOffset.insert(std::ranges::upper_bound(placedByOffset, offset, {}, offsetOf), buffer);
  }
  return layout;
}

void FreeBlock::operator()(std::byte *block) const {
  ::operator delete(block, kHugePage);
}

Block allocateBlock(int64_t bytes) {
  Block block(static_cast<std::byte *>(::operator new(bytes, kHugePage, std::nothrow)));
  if (!block)
    throw Error("the cpu back end needs {} MiB for this decoder and cannot get them; compile it "
                "for a smaller picture",
                bytes >> 20);
#ifdef __linux__
  madvise(block.get(), bytes, MADV_HUGEPAGE);
#endif
  return block;
}

} // namespace npuvae::cpu
