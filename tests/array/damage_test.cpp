// The simulator must execute the compiled bytes and nothing else, so damage to them has to show.
// Each test damages, in turn, every instruction of one kind in the first column, which always
// works.
#include "device/descriptor.h"
#include "device/overlay.h"
#include "device/transaction.h"
#include "runtime/sim/registers.h"
#include "tests/array/simulated.h"
#include "tests/support/op_list_builder.h"

#include <gmock/gmock.h>

namespace npuvae::test {
namespace {

using namespace device;
using sim::Register;
using testing::AllOf;
using testing::AnyOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using Instructions = std::vector<Instruction>;

constexpr const char *kWrongPicture = "a wrong picture";
constexpr const char *kRightPicture = "the right picture";

auto isDeadlock() {
  return ContainsRegex("deadlock:\n  the instruction at byte [0-9]+ waits for .*\\([0-7],[0-5]\\)");
}

auto isNoticed() {
  return AnyOf(kWrongPicture, isDeadlock(),
               ContainsRegex("(out of bounds|stranded data|unfinished run|lock overflow|race): "));
}

/// The instruction, if it is an Op that writes this kind of register in the first column.
template <typename Op>
Op *ifWrites(Register::Kind kind, Instruction &instruction) {
  Op *op = std::get_if<Op>(&instruction);
  return op && Tile::at(op->address).column == 0 && Register::at(op->address).kind == kind
             ? op
             : nullptr;
}

class Damage : public testing::Test {
protected:
  /// Changes the instruction at an index, or returns false if it is not one of its targets.
  using Edit = std::function<bool(Instructions &, size_t)>;

  static OpCase normAndConvolution() {
    const Shape shape = {1, 8, 16, 32};
    OpListBuilder builder(shape, 1);
    const ops::TensorId normal = builder.groupNorm(builder.input(), 4, true, kToBfp16);
    return {builder.finish(builder.conv(normal, 32, 3)), randomBf16(shape, 2)};
  }

  void SetUp() override {
    ASSERT_EQ(program_.streams.size(), 1);
    for (TransactionReader reader(program_.streams[0]); !reader.atEnd();)
      intact_.push_back(reader.next());
    ASSERT_TRUE(matchesReference([&](auto &list) { return simulate(program_, list); },
                                 {case_.list, case_.input, true}));
    picture_ = decode(*simulate(program_, case_.list), case_);
    ASSERT_EQ(outcomeOf(intact_), kRightPicture);
  }

  void expectOfEach(const Edit &edit, const testing::Matcher<std::string> &outcome) {
    int targets = 0;
    Instructions damaged = intact_;
    for (size_t index = 0; index < intact_.size(); ++index) {
      if (!edit(damaged, index))
        continue;
      ++targets;
      EXPECT_THAT(outcomeOf(damaged), outcome) << "after damage to instruction " << index;
      damaged = intact_;
    }
    EXPECT_GT(targets, 0);
  }

  /// Later descriptors of a chain may never get their turn, so this takes the one that a task
  /// starts with.
  static Edit ofFirstDescriptor(const std::function<void(Descriptor &)> &change) {
    return [=](Instructions &instructions, size_t index) {
      const Write *push = ifWrites<Write>(Register::Kind::Queue, instructions[index]);
      if (!push)
        return false;
      const Tile tile = Tile::at(push->address);
      const uint32_t address = tile.descriptorRegister(Task::decode(push->value).firstDescriptor);
      while (index-- > 0) {
        auto *block = std::get_if<BlockWrite>(&instructions[index]);
        if (!block || block->address != address)
          continue;
        DescriptorWords words{};
        std::ranges::copy(block->words, words.begin());
        Descriptor descriptor = device::decode(words, tile.kind());
        change(descriptor);
        std::copy_n(encode(descriptor, tile.kind()).begin(), block->words.size(),
                    block->words.begin());
        return true;
      }
      return false;
    };
  }

  static Edit ofHostAddress(overlay::Argument argument, uint32_t moreBytes) {
    return [=](Instructions &instructions, size_t index) {
      auto *patch = ifWrites<PatchAddress>(Register::Kind::Descriptor, instructions[index]);
      if (!patch || patch->argument != static_cast<uint32_t>(argument))
        return false;
      patch->byteOffset += moreBytes;
      return true;
    };
  }

  static Edit ofPush(const std::function<void(Instructions &, size_t)> &change) {
    return [=](Instructions &instructions, size_t index) {
      if (!ifWrites<Write>(Register::Kind::Queue, instructions[index]))
        return false;
      change(instructions, index);
      return true;
    };
  }

private:
  std::string outcomeOf(const Instructions &instructions) const {
    TransactionWriter writer;
    for (const Instruction &instruction : instructions)
      writer.append(instruction);
    device::DeviceProgram damaged = program_;
    damaged.streams = {writer.finish()};
    try {
      const std::vector<Bf16> picture = decode(*simulate(std::move(damaged), case_.list, 1), case_);
      return picture == picture_ ? kRightPicture : kWrongPicture;
    } catch (const Error &error) {
      return error.what();
    }
  }

  OpCase case_ = normAndConvolution();
  device::DeviceProgram program_ = compileForDevice(case_.list, compiler::Fusion::Full);
  Instructions intact_;
  std::vector<Bf16> picture_;
};

TEST_F(Damage, AShorterDescriptorIsNoticed) {
  expectOfEach(ofFirstDescriptor([](Descriptor &descriptor) { --descriptor.length; }), isNoticed());
}

TEST_F(Damage, AnInvalidDescriptorIsNamed) {
  expectOfEach(ofFirstDescriptor([](Descriptor &descriptor) { descriptor.valid = false; }),
               HasSubstr("bad descriptor: number"));
}

TEST_F(Damage, AHostAddressOneWordOffIsNoticed) {
  using enum overlay::Argument;
  for (const overlay::Argument argument : {Input, Output, Scratch, Weights})
    expectOfEach(ofHostAddress(argument, 4), AnyOf(kWrongPicture, HasSubstr("out of bounds")));
}

TEST_F(Damage, AHostAddressFarOffIsOutOfBounds) {
  expectOfEach(ofHostAddress(overlay::Argument::Weights, 1 << 30),
               AllOf(HasSubstr("out of bounds: descriptor"), HasSubstr("of the weights")));
}

TEST_F(Damage, ALockThatStartsAtZeroIsADeadlock) {
  expectOfEach(
      [](Instructions &instructions, size_t index) {
        auto *set = ifWrites<Write>(Register::Kind::Lock, instructions[index]);
        return set && std::exchange(set->value, 0) != 0;
      },
      isDeadlock());
}

TEST_F(Damage, ALockThatPromisesDataTooEarlyIsNoticed) {
  expectOfEach(
      [](Instructions &instructions, size_t index) {
        auto *set = ifWrites<Write>(Register::Kind::Lock, instructions[index]);
        if (!set || set->value != 0)
          return false;
        set->value = 1;
        return true;
      },
      isNoticed());
}

TEST_F(Damage, ALockThatIsNotSetIsNoticed) {
  expectOfEach(
      [](Instructions &instructions, size_t index) {
        const auto *set = ifWrites<Write>(Register::Kind::Lock, instructions[index]);
        if (!set || Tile::at(set->address).kind() != TileKind::Memtile)
          return false;
        instructions[index] = Marker{};
        return true;
      },
      HasSubstr("unset register: this run has not set lock"));
}

TEST_F(Damage, ALostPushIsADeadlock) {
  expectOfEach(ofPush([](Instructions &all, size_t index) { all[index] = Marker{}; }),
               isDeadlock());
}

TEST_F(Damage, AFifthPushOverflowsTheQueue) {
  expectOfEach(ofPush([](Instructions &all, size_t index) {
                 all.insert(all.begin() + index, kQueueDepth, Instruction(all[index]));
               }),
               HasSubstr("queue overflow"));
}

} // namespace
} // namespace npuvae::test
