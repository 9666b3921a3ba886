// On what the compiler writes, the model's shortcuts must change nothing.
#include "device/transaction.h"
#include "tests/array/random_decoder.h"
#include "tests/array/simulated.h"
#include "tests/cycle_model/every_event.h"
#include "tests/support/op_list_builder.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace npuvae::test {
namespace {

using compiler::Fusion;

device::DeviceProgram decoderOf(uint32_t seed) {
  return compileForDevice(makeRandomDecoder(seed).list,
                          seed % 3 == 0 ? Fusion::None : Fusion::Full);
}

/// Large enough that its loops go round many times, and ragged so that not all rounds are alike.
device::DeviceProgram longBlockOf(uint32_t seed) {
  constexpr int64_t kGroups = 8;
  const bool attends = seed % 2 == 0;
  const int64_t side = (attends ? 33 : 121) + 2 * seed;
  OpListBuilder builder({1, side, side + 7, 64 + 32 * (seed % 3)}, seed);
  const auto block = attends ? builder.attentionBlock(builder.input(), kGroups)
                             : builder.residualBlock(builder.input(), 128, kGroups);
  return compileForDevice(builder.finish(block), Fusion::Full);
}

void expectSameAsEveryEvent(const device::DeviceProgram &program) {
  const std::array assumptions = {timing::Assumptions{}, timing::kPessimistic};
  const std::vector<sim::Timing> timings = sim::modelTimings(program, assumptions);
  for (size_t index = 0; index < assumptions.size(); ++index)
    expectSameFigures(timings[index].total,
                      followEveryEvent(program, {.assumptions = assumptions[index]}));
}

class Decoders : public testing::TestWithParam<uint32_t> {};

TEST_P(Decoders, TakeAsLongAsEventByEvent) {
  expectSameAsEveryEvent(decoderOf(GetParam()));
}

INSTANTIATE_TEST_SUITE_P(Seed, Decoders, testing::Range(0U, seedCount(8)));

class LongBlocks : public testing::TestWithParam<uint32_t> {};

TEST_P(LongBlocks, TakeAsLongAsEventByEvent) {
  expectSameAsEveryEvent(longBlockOf(GetParam()));
}

TEST_P(LongBlocks, HaveASpanForAllTheirKernelsTime) {
  const device::DeviceProgram program = longBlockOf(GetParam());
  std::map<std::string_view, double> cycles;
  const sim::Timing traced = sim::modelTiming(program, {.onSpan = [&](const sim::Span &span) {
                                                cycles[span.what] += span.end - span.start;
                                              }});
  const sim::Activity untraced = sim::modelTiming(program).total;
  expectSameFigures(traced.total, untraced);
  EXPECT_NEAR(cycles["matrix"] / untraced.matrixCycles, 1, 1e-9);
  EXPECT_NEAR(cycles["vector"] / untraced.vectorCycles, 1, 1e-9);
}

INSTANTIATE_TEST_SUITE_P(Seed, LongBlocks, testing::Range(0U, 4U));

std::vector<std::byte> withoutOneInstruction(std::span<const std::byte> stream, uint32_t seed) {
  std::vector<device::Instruction> instructions;
  for (device::TransactionReader reader(stream); !reader.atEnd();)
    instructions.push_back(reader.next());
  instructions.erase(instructions.begin() + std::mt19937(seed)() % std::ssize(instructions));
  device::TransactionWriter writer;
  for (const device::Instruction &instruction : instructions)
    writer.append(instruction);
  return writer.finish();
}

/// The message's first words, such as "deadlock", or nothing if there is no error.
std::string kindOfError(const std::function<void()> &action) {
  try {
    action();
    return {};
  } catch (const Error &error) {
    const std::string message = error.what();
    return message.substr(0, std::min(message.find(':'), message.find(" (on ")));
  }
}

TEST(DamagedStreams, FailAsTheyDoEventByEvent) {
  OpListBuilder builder({1, 20, 40, 32}, 0);
  device::DeviceProgram program = compileForDevice(
      builder.finish(builder.conv(builder.convert(builder.input()), 64, 3)), Fusion::Full);
  program.layerMap = {};
  const std::vector<std::byte> whole = program.streams.at(0);
  std::map<std::string, int> kinds;
  for (uint32_t seed = 0; seed < (kinds.contains("deadlock") ? seedCount(64) : 64); ++seed) {
    SCOPED_TRACE(seed);
    program.streams[0] = withoutOneInstruction(whole, seed);
    sim::Activity modelled, followed;
    const std::string kind = kindOfError([&] { followed = followEveryEvent(program); });
    EXPECT_EQ(kindOfError([&] { modelled = sim::modelTiming(program).total; }), kind);
    expectSameFigures(modelled, followed);
    ++kinds[kind];
  }
  EXPECT_GT(kinds["deadlock"], 0);
}

} // namespace
} // namespace npuvae::test
