#include "runtime/cpu/memory.h"

#include "support/error.h"
#include "support/overloaded.h"

#include <new>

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
                   [&](const step::Binary &binary) { buffers.push_back(binary.other.buffer); },
                   [&](const step::Product &product) { buffers.push_back(product.right.buffer); },
                   [](const ops::Pointwise &) {},
                   [](step::Softmax) {},
                   [](step::Widen) {},
                   [](step::RoundToBf16) {},
                   [](step::RoundToBfp16) {},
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

} // namespace

MemoryPlan layOutMemory(const Plan &plan) {
  const int64_t end = std::ssize(plan.stages);
  std::vector<Lifetime> lifetimes;
  lifetimes.reserve(plan.buffers.size());
  for (const Buffer &buffer : plan.buffers) {
    const int64_t bytes = roundUp(buffer.bytes, kLineBytes);
    lifetimes.push_back(buffer.constant.empty() ? Lifetime{bytes} : Lifetime{bytes, 0, end});
  }
  for (int64_t stage = 0; stage < end; ++stage)
    for (const BufferId buffer : buffersOf(plan.stages[stage]))
      lifetimes[buffer].include(stage);
  for (const Matrix &input : plan.inputs)
    lifetimes[input.buffer].include(0);
  for (const Matrix &output : plan.outputs)
    lifetimes[output.buffer].include(end);
  return planMemory(lifetimes);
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
