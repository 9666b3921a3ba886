// The compiler and the simulator share these encoders, so a mistake in them would cancel out. Every
// number here was worked out from aie-rt's register tables and mlir-aie's TxnEncoding.h instead.
#include "device/descriptor.h"
#include "device/transaction.h"
#include "tests/support/throws_error.h"

#include <random>

namespace npuvae::device {
namespace {

using test::throwsError;
using Words = std::vector<uint32_t>;

void expectEncoding(const Descriptor &descriptor, TileKind kind, const DescriptorWords &words) {
  EXPECT_EQ(encode(descriptor, kind), words);
  EXPECT_EQ(decode(words, kind), descriptor);
}

// These words are what aie-rt itself writes for this descriptor.
TEST(DescriptorEncoding, MatchesAieRtOnAMemtile) {
  expectEncoding({.address = 0x80000 / 4,
                  .length = 720,
                  .dimensions = {{{4, 1}, {16, 4, 1, 1}, {8, 64, 1, 1}, {}}},
                  .acquires = true,
                  .acquireLock = 64,
                  .acquireValue = -1,
                  .releaseLock = 65,
                  .releaseValue = 1},
                 TileKind::Memtile,
                 {0x000002D0, 0x00020000, 0x00080000, 0x08200003, 0x0810003F, 0x10800000,
                  0x00000000, 0x8141FF40});
}

TEST(DescriptorEncoding, PlacesAMemtilesOutermostStepIterationAndLink) {
  expectEncoding({.address = 0x20010,
                  .length = 0x1FFFF,
                  .dimensions = {{{2, 3}, {4, 5}, {6, 7}, {0, 0x20000}}},
                  .iteration = {64, 0x101, 3},
                  .hasNext = true,
                  .next = 47},
                 TileKind::Memtile,
                 {0x0001FFFF, 0x02FA0010, 0x00040002, 0x00080004, 0x000C0006, 0x0001FFFF,
                  0x01FE0100, 0x80000000});
}

constexpr Descriptor kEveryField{.address = 0x400,
                                 .length = 0x123,
                                 .dimensions = {{{8, 2}, {3, 17}, {0, 257}, {}}},
                                 .iteration = {2, 513, 1},
                                 .acquires = true,
                                 .acquireLock = 1,
                                 .acquireValue = -2,
                                 .releaseLock = 5,
                                 .releaseValue = 3,
                                 .hasNext = true,
                                 .next = 9};

TEST(DescriptorEncoding, PlacesEveryFieldOfACore) {
  expectEncoding(kEveryField, TileKind::Core,
                 {0x01000123, 0x00000000, 0x00020001, 0x00610100, 0x00082200, 0x4E0CBFC1});
}

TEST(DescriptorEncoding, PlacesEveryFieldOfAShim) {
  Descriptor descriptor = kEveryField;
  descriptor.address = 0x12'0000'1000 / 4;
  expectEncoding(descriptor, TileKind::Shim,
                 {0x00000123, 0x00001000, 0x00000012, 0x00800001, 0xC0300010, 0x02000100,
                  0x04100200, 0x4E0CBFC1});
}

TEST(DescriptorEncoding, RefusesWhatTheRegistersCannotSay) {
  EXPECT_THAT([] { encode({.length = 1 << 14}, TileKind::Core); },
              throwsError("length is 16384", "0 to 16383"));
  EXPECT_THAT([] { encode({.dimensions = {{{0, 0}}}}, TileKind::Shim); },
              throwsError("step 0 is 0"));
  EXPECT_THAT([] { decode({1, 1U << 30}, TileKind::Core); }, throwsError("word 1", "packets"));
}

// Every bounds check in the verifier and the simulator rests on this.
TEST(DescriptorReach, IsOnePastTheFurthestWordOfAWalk) {
  std::mt19937 random(1);
  const auto upTo = [&](int64_t most) { return 1 + static_cast<int64_t>(random() % most); };
  for (int trial = 0; trial < 2000; ++trial) {
    Descriptor descriptor{.length = upTo(100)};
    const int64_t dimensions = upTo(4);
    for (int64_t d = 0; d < dimensions; ++d)
      descriptor.dimensions[d] = {d + 1 == dimensions ? 0 : upTo(5), upTo(30)};
    int64_t furthest = 0;
    for (int64_t word = 0; word < descriptor.length; ++word) {
      int64_t rest = word, offset = 0;
      for (const auto &dimension : descriptor.dimensions) {
        offset += (dimension.wrap == 0 ? rest : rest % dimension.wrap) * dimension.step;
        rest = dimension.wrap == 0 ? 0 : rest / dimension.wrap;
      }
      furthest = std::max(furthest, offset);
    }
    ASSERT_EQ(descriptor.reach(), furthest + 1) << "trial " << trial;
  }
}

TEST(RegisterMap, FollowsAieRt) {
  using enum Direction;
  const Tile shim{7, 0}, memtile{3, 1}, core{1, 5};
  EXPECT_EQ(shim.descriptorRegister(15), 0x0E01D1E0);
  EXPECT_EQ(memtile.descriptorRegister(47), 0x061A05E0);
  EXPECT_EQ(core.descriptorRegister(1), 0x0251D020);
  EXPECT_EQ(shim.lockRegister(1), 0x0E014010);
  EXPECT_EQ(memtile.lockRegister(63), 0x061C03F0);
  EXPECT_EQ(core.lockRegister(6), 0x0251F060);
  EXPECT_EQ((Channel{shim, S2MM, 0}.queueRegister()), 0x0E01D204);
  EXPECT_EQ((Channel{shim, MM2S, 1}.queueRegister()), 0x0E01D21C);
  EXPECT_EQ((Channel{memtile, S2MM, 5}.queueRegister()), 0x061A062C);
  EXPECT_EQ((Channel{memtile, MM2S, 3}.queueRegister()), 0x061A064C);
  EXPECT_EQ((Channel{core, S2MM, 1}.queueRegister()), 0x0251DE0C);
  EXPECT_EQ((Channel{core, MM2S, 0}.queueRegister()), 0x0251DE14);
  EXPECT_EQ((Task{.firstDescriptor = 25, .runs = 256, .issuesToken = true}.encode()), 0x80FF0019);
}

/// A header for XDNA2, then these words in little-endian order.
std::vector<std::byte> streamOf(uint8_t instructions, const Words &words) {
  std::vector<std::byte> bytes;
  const auto size = static_cast<int>(16 + 4 * words.size());
  for (const int byte : {0, 1, 4, 6, 8, 1, 0, 0, int{instructions}, 0, 0, 0, size, 0, 0, 0})
    bytes.push_back(static_cast<std::byte>(byte));
  for (const uint32_t word : words)
    for (int shift = 0; shift < 32; shift += 8)
      bytes.push_back(static_cast<std::byte>(word >> shift));
  return bytes;
}

std::vector<Instruction> readAll(const std::vector<std::byte> &stream) {
  std::vector<Instruction> instructions;
  for (TransactionReader reader(stream); !reader.atEnd();)
    instructions.push_back(reader.next());
  return instructions;
}

TEST(Transaction, EncodesEachInstructionAndAllInOneStream) {
  const std::pair<Instruction, Words> cases[] = {
      {Write{0x0201D214, 0x80000003}, {0x00, 0, 0x0201D214, 0, 0x80000003, 24}},
      {BlockWrite{0x061A0020, {7, 8, 9}}, {0x01, 0x0103, 0x061A0020, 28, 7, 8, 9}},
      {MaskWrite{0x0021DE00, 2, 6}, {0x03, 0, 0x0021DE00, 0, 2, 6, 28}},
      {MaskPoll{0x0021F060, 1, 63}, {0x04, 0, 0x0021F060, 0, 1, 63, 32, 0}},
      {AwaitToken{{{5, 0}, Direction::MM2S, 1}, 3}, {0x80, 16, 0x00050001, 0x01030100}},
      {AwaitToken{{{2, 1}, Direction::S2MM, 4}}, {0x80, 16, 0x00020100, 0x04010100}},
      {PatchAddress{0x0401D024, 3, 0x1240}, {0x81, 48, 0, 0, 0, 0, 0x0401D024, 0, 3, 0, 0x1240, 0}},
  };
  TransactionWriter together;
  Words allWords;
  for (const auto &[instruction, words] : cases) {
    SCOPED_TRACE(words[0]);
    TransactionWriter alone;
    alone.append(instruction);
    EXPECT_EQ(alone.finish(), streamOf(1, words));
    EXPECT_EQ(readAll(streamOf(1, words)), std::vector{instruction});
    together.append(instruction);
    allWords.insert(allWords.end(), words.begin(), words.end());
  }
  EXPECT_EQ(together.finish(), streamOf(std::size(cases), allWords));
}

TEST(Transaction, ReadsTheFormsThatOnlyAmdsToolsWrite) {
  const Words noOpPreemptTimerAndPaddedMaskWrite = {0x05, 0x0206, 0x83, 12, 1,  0x03, 0,
                                                    0x40, 0,      2,    6,  32, 0};
  EXPECT_EQ(readAll(streamOf(4, noOpPreemptTimerAndPaddedMaskWrite)),
            (std::vector<Instruction>{Marker{}, Marker{}, Marker{}, MaskWrite{0x40, 2, 6}}));
}

TEST(Transaction, SaysWhatIsMalformed) {
  const auto expectRefusal = [](const std::vector<std::byte> &stream, const char *reason) {
    EXPECT_THAT([&] { readAll(stream); }, throwsError(reason));
  };
  expectRefusal({}, "ends inside");
  expectRefusal(streamOf(1, {0x42}), "unknown opcode 0x42 at byte 16");
  expectRefusal(streamOf(2, {0x05}), "ends inside the instruction at byte 20");
  expectRefusal(streamOf(1, {0x05, 0x05}), "goes on after its last instruction");
  expectRefusal(streamOf(1, {0x00, 0, 0, 0, 0, 0}), "gives its size as 0");
  expectRefusal(streamOf(1, {0x01, 0, 0, 0xFFFFFFFC}), "ends inside");

  std::vector<std::byte> stream = streamOf(1, {0x05});
  stream.pop_back();
  expectRefusal(stream, "has 19 bytes, but its header says 20");
  stream[2] = std::byte{3};
  expectRefusal(stream, "not a TXN v0.1 stream for XDNA2");
}

} // namespace
} // namespace npuvae::device
