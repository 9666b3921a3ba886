#include "runtime/cpu/memory.h"

#include "support/error.h"
#include "support/overloaded.h"

namespace npuvae::cpu {
namespace {

constexpr int64_t kLineBytes = kLine * sizeof(float);

void appendBuffers(const std::vector<Step> &steps, std::vector<BufferId> &buffers) {
  for (const Step &step : steps)
    std::visit(Overloaded{
                   [&](const step::Scale &scale) { buffers.push_back(scale.factors); },
                   [&](const step::Binary &binary) { buffers.push_back(binary.other.buffer); },
                   [&](const step::Product &product) { buffers.push_back(product.right.buffer); },
                   [](const ops::Pointwise &) {},
                   [](ops::PixelNorm) {},
                   [](step::Softmax) {},
                   [](step::Exp) {},
                   [](step::Widen) {},
                   [](step::RoundToBf16) {},
                   [](step::RoundToBfp16) {},
               },
               step);
}

} // namespace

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
          [&](const AmxStage &conv) {
            buffers = {conv.source.matrix.buffer, conv.result.buffer};
            appendBuffers(conv.source.steps, buffers);
            appendBuffers(conv.steps, buffers);
          },
          [&](const DirectStage &conv) {
            buffers = {conv.input.buffer, conv.result.buffer};
            appendBuffers(conv.steps, buffers);
          },
          [&](const SpreadStage &spread) { buffers = {spread.input.buffer, spread.result.buffer}; },
          [&](const GatherStage &gather) { buffers = {gather.input.buffer, gather.result.buffer}; },
          [&](const FilterStage &filters) { buffers = {filters.weights, filters.result.buffer}; },
          [&](const PackStage &pack) { buffers = {pack.matrix.buffer, pack.result.buffer}; },
          [&](const NormStage &norm) { buffers = {norm.input.buffer, norm.factors}; },
          [&](const CarryStage &carry) { buffers = {carry.from.buffer, carry.to.buffer}; },
          [&](const AttentionStage &attention) {
            buffers = {attention.queries.buffer, attention.keys.buffer, attention.values.buffer,
                       attention.result.buffer};
          },
      },
      stage);
  return buffers;
}

std::vector<bool> findWeights(const Plan &plan) {
  std::vector<bool> areWeights;
  areWeights.reserve(plan.buffers.size());
  for (const Buffer &buffer : plan.buffers)
    areWeights.push_back(!buffer.constant.empty());
  for (const Stage &preparation : plan.preparations) {
    const std::vector<BufferId> used = buffersOf(preparation);
    areWeights[used.front()] = false;
    areWeights[used.back()] = true;
  }
  return areWeights;
}

std::vector<Lifetime> lifetimesOf(const Plan &plan) {
  const int64_t end = std::ssize(plan.stages);
  const std::vector<bool> areWeights = findWeights(plan);
  std::vector<Lifetime> lifetimes;
  lifetimes.reserve(plan.buffers.size());
  for (BufferId id = 0; id < plan.buffers.size(); ++id) {
    const int64_t bytes = roundUp(plan.buffers[id].bytes, kLineBytes);
    const bool lasts = plan.buffers[id].isState || areWeights[id];
    lifetimes.push_back(lasts ? Lifetime{bytes, 0, end} : Lifetime{bytes});
  }
  for (const Stage &preparation : plan.preparations)
    lifetimes[buffersOf(preparation).front()].include(0);
  for (int64_t stage = 0; stage < end; ++stage)
    for (const BufferId buffer : buffersOf(plan.stages[stage]))
      lifetimes[buffer].include(stage);
  for (const Matrix &input : plan.inputs)
    lifetimes[input.buffer].include(0);
  for (size_t output = 0; output < plan.outputs.size(); ++output)
    if (std::ranges::count(plan.state, output, &meta::State::output) == 0)
      lifetimes[plan.outputs[output].buffer].include(end);
  return lifetimes;
}

MemoryPlan layOutMemory(const Plan &plan, std::span<const Lifetime> others) {
  std::vector<Lifetime> lifetimes = lifetimesOf(plan);
  for (BufferId id = plan.buffers.size(); id-- > 0;) {
    if (const std::optional<BufferId> earlier = plan.buffers[id].overwrites) {
      lifetimes[*earlier].include(lifetimes[id].last);
      lifetimes[id].bytes = 0;
    }
  }
  lifetimes.insert(lifetimes.end(), others.begin(), others.end());
  MemoryPlan layout = planMemory(lifetimes);
  for (BufferId id = 0; id < plan.buffers.size(); ++id)
    layout.offsets[id] = layout.offsets[plan.buffers[id].overwrites.value_or(id)];
  return layout;
}

Block allocateBlock(int64_t bytes) {
  Block block = allocateOnHugePages(bytes);
  if (!block)
    throw Error("the cpu back end needs {} MiB for this decoder and cannot get them; compile it "
                "for a smaller picture",
                bytes >> 20);
  return block;
}

} // namespace npuvae::cpu
