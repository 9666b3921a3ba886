#include "compiler/dialect/array/set_up_scheduler.h"

#include "device/script_place.h"
#include "device/timing.h"
#include "tests/array/simulated.h"
#include "tests/support/op_list_builder.h"

#include <gmock/gmock.h>

namespace npuvae::test {
namespace {

using namespace device;

class SetUpScheduling : public testing::Test {
protected:
  static constexpr Tile kMemtile{0, kMemtileRow}, kCore{0, kFirstCoreRow};

  static BlockWrite descriptor(Tile tile, int id, uint32_t value) {
    return {tile.descriptorRegister(id), {value}};
  }

  static Write push(Tile tile, uint32_t value) {
    return {Channel{tile, Direction::S2MM, 0}.queueRegister(), value};
  }

  /// What is set up, then a lull with room for so many writes, then a wait.
  void phase(const std::vector<Instruction> &setUp, double writes = 100) {
    scheduler_.startJob();
    for (const Instruction &instruction : setUp)
      scheduler_.setUp(instruction);
    scheduler_.lull(writes * timing::kWriteCycles);
    scheduler_.append(AwaitToken{});
  }

  /// Each write's first value, and a bar for each wait.
  std::string order() const {
    const std::vector<std::byte> stream = scheduler_.finish().bytes;
    std::string text;
    for (TransactionReader reader(stream); !reader.atEnd();) {
      const Instruction next = reader.next();
      if (const auto *write = std::get_if<Write>(&next))
        text += std::to_string(write->value);
      else if (const auto *block = std::get_if<BlockWrite>(&next))
        text += std::to_string(block->words.front());
      else
        text += "|";
    }
    return text;
  }

private:
  array::SetUpScheduler scheduler_;
};

TEST_F(SetUpScheduling, MovesOnlyWhatThePhaseBeforeLeavesFree) {
  phase({descriptor(kMemtile, 0, 1), push(kMemtile, 2)});
  phase({descriptor(kMemtile, 0, 3), descriptor(kMemtile, 1, 4), push(kMemtile, 5)});
  EXPECT_EQ(order(), "124|35|");
}

TEST_F(SetUpScheduling, MovesNoMoreThanALullHasTimeFor) {
  phase({}, 1.5);
  phase({descriptor(kMemtile, 0, 1), descriptor(kMemtile, 1, 2)});
  EXPECT_EQ(order(), "1|2|");
}

TEST_F(SetUpScheduling, StartsAnIdleTileEarlyButNeverBeforeItsDescriptors) {
  phase({descriptor(kMemtile, 0, 1)});
  phase({descriptor(kMemtile, 0, 2), push(kMemtile, 3), descriptor(kCore, 0, 4), push(kCore, 5)});
  EXPECT_EQ(order(), "145|23|");
}

TEST_F(SetUpScheduling, LeavesInPlaceACoresDescriptorButNotAMemtiles) {
  phase({descriptor(kCore, 0, 1), descriptor(kMemtile, 0, 2)});
  phase({descriptor(kCore, 0, 1), descriptor(kMemtile, 0, 2)});
  EXPECT_EQ(order(), "12|2|");
}

TEST_F(SetUpScheduling, HoldsBackOnlyThePartOfAScriptThatOverlapsTheLast) {
  const auto lines = [](uint32_t first, std::initializer_list<uint32_t> values) {
    BlockWrite write{kCore.address(core::kScriptAddress + 64 * first)};
    for (const uint32_t value : values)
      write.words.insert(write.words.end(), 16, value);
    return write;
  };
  phase({lines(1, {1, 1}), lines(0, {2})});
  phase({lines(2, {3, 4}), lines(0, {5})});
  EXPECT_EQ(order(), "124|35|");
}

TEST(SetUpAhead, LeavesAWholeRunBeforeEveryLayer) {
  const Shape shape = {1, 12, 20, 32};
  OpListBuilder builder(shape, 1);
  const OpCase block{
      builder.finish(builder.attentionBlock(builder.residualBlock(builder.input(), 64, 8), 8)),
      randomBf16(shape, 2)};
  DeviceProgram program = compileForDevice(block.list, compiler::Fusion::Full);
  const std::vector<std::byte> whole = program.streams.at(0);
  const std::vector<Bf16> picture = decode(*simulate(program, block.list), block);
  // One array takes all the shortened runs, and then the whole one.
  program.streams.clear();
  for (const Layer &layer : program.layerMap.layers) {
    TransactionWriter writer;
    for (TransactionReader reader(whole); reader.byteOffset() < layer.firstByte;)
      writer.append(reader.next());
    program.streams.push_back(writer.finish());
  }
  program.streams.push_back(whole);
  program.kernelSets.resize(program.streams.size(), std::string(program.kernelSets.front()));
  EXPECT_EQ(decode(*simulate(program, block.list), block), picture);
}

} // namespace
} // namespace npuvae::test
