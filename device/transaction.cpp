#include "device/transaction.h"

#include "support/bytes.h"
#include "support/error.h"

#include <bit>
#include <cstring>

namespace npuvae::device {
namespace {

static_assert(std::endian::native == std::endian::little, "streams are little-endian words");

enum Opcode : uint8_t {
  kWrite = 0x00,
  kBlockWrite = 0x01,
  kMaskWrite = 0x03,
  kMaskPoll = 0x04,
  kNoOp = 0x05,
  kPreempt = 0x06,
  kAwaitToken = 0x80,
  kPatchAddress = 0x81,
  kRecordTimer = 0x83,
};

constexpr uint32_t kGeneration = 4;
constexpr uint32_t kVersionWord = 0 | 1 << 8 | kGeneration << 16 | kRows << 24;
constexpr uint32_t kGeometryWord = kColumns | 1 << 8;
constexpr int kCountWord = 2;
constexpr int kSizeWord = 3;
constexpr int64_t kHeaderBytes = 16;

struct Encoder {
  std::vector<uint32_t> &words;

  void add(std::initializer_list<uint32_t> more) const { words.insert(words.end(), more); }

  void operator()(const Write &op) const { add({kWrite, 0, op.address, 0, op.value, 24}); }

  void operator()(const BlockWrite &op) const {
    const Tile tile = Tile::at(op.address);
    add({kBlockWrite, static_cast<uint32_t>(tile.column | tile.row << 8), op.address,
         static_cast<uint32_t>(16 + kWordBytes * op.words.size())});
    words.insert(words.end(), op.words.begin(), op.words.end());
  }

  void operator()(const MaskWrite &op) const {
    add({kMaskWrite, 0, op.address, 0, op.value, op.mask, 28});
  }

  void operator()(const MaskPoll &op) const {
    add({kMaskPoll, 0, op.address, 0, op.value, op.mask, 32, 0});
  }

  void operator()(const AwaitToken &op) const {
    const auto &[tile, direction, number] = op.channel;
    add({kAwaitToken, 16, static_cast<uint32_t>(direction) | tile.row << 8 | tile.column << 16,
         static_cast<uint32_t>(1 << 8 | op.columns << 16 | number << 24)});
  }

  void operator()(const PatchAddress &op) const {
    add({kPatchAddress, 48, 0, 0, 0, 0, op.address, 0, op.argument, 0, op.byteOffset, 0});
  }

  void operator()(const Marker &) const { add({kNoOp}); }
};

int byteOf(uint32_t word, int index) {
  return static_cast<int>(word >> 8 * index & 0xFF);
}

} // namespace

int64_t sizeInBytes(const Instruction &instruction) {
  thread_local std::vector<uint32_t> words;
  words.clear();
  std::visit(Encoder{words}, instruction);
  return std::ssize(words) * kWordBytes;
}

TransactionWriter::TransactionWriter() : words_{kVersionWord, kGeometryWord, 0, kHeaderBytes} {}

void TransactionWriter::append(const Instruction &instruction) {
  std::visit(Encoder{words_}, instruction);
  ++words_[kCountWord];
  words_[kSizeWord] = sizeInBytes();
}

std::vector<std::byte> TransactionWriter::finish() const {
  return copyAsBytes(words_);
}

TransactionReader::TransactionReader(std::span<const std::byte> stream) : stream_(stream) {
  if (word(0) != kVersionWord)
    throw Error("not a TXN v0.1 stream for XDNA2: it starts with {:#010x}, not {:#010x}", word(0),
                kVersionWord);
  if (word(kSizeWord) != stream.size())
    throw Error("the stream has {} bytes, but its header says {}", stream.size(), word(kSizeWord));
  remaining_ = word(kCountWord) + 1;
  skip(kHeaderBytes, kHeaderBytes);
}

uint32_t TransactionReader::word(int64_t index) const {
  const int64_t at = offset_ + index * kWordBytes;
  if (at + kWordBytes > std::ssize(stream_))
    throw Error("the stream ends inside the instruction at byte {}", offset_);
  uint32_t value = 0;
  std::memcpy(&value, &stream_[at], sizeof(value));
  return value;
}

void TransactionReader::skip(int64_t bytes, int64_t atLeast) {
  if (bytes < atLeast || bytes % kWordBytes != 0 || offset_ + bytes > std::ssize(stream_))
    throw Error("the instruction at byte {} gives its size as {}", offset_, bytes);
  offset_ += bytes;
  if (--remaining_ == 0 && offset_ != std::ssize(stream_))
    throw Error("the stream goes on after its last instruction, at byte {}", offset_);
}

Instruction TransactionReader::next() {
  const auto sized = [this](Instruction instruction, int64_t bytes, int64_t atLeast) {
    skip(bytes, atLeast);
    return instruction;
  };
  switch (const int opcode = byteOf(word(0), 0)) {
  case kWrite:
    return sized(Write{word(2), word(4)}, word(5), 24);
  case kBlockWrite: {
    BlockWrite block{word(2), {}};
    for (int64_t index = 4; index < word(3) / kWordBytes; ++index)
      block.words.push_back(word(index));
    return sized(std::move(block), word(3), 16);
  }
  case kMaskWrite:
    return sized(MaskWrite{word(2), word(4), word(5)}, word(6), 28);
  case kMaskPoll:
    return sized(MaskPoll{word(2), word(4), word(5)}, word(6), 28);
  case kAwaitToken: {
    const Tile tile{byteOf(word(2), 2), byteOf(word(2), 1)};
    const Direction direction = byteOf(word(2), 0) == 0 ? Direction::S2MM : Direction::MM2S;
    return sized(AwaitToken{{tile, direction, byteOf(word(3), 3)}, byteOf(word(3), 2)}, word(1),
                 16);
  }
  case kPatchAddress:
    return sized(PatchAddress{word(6), word(8), word(10)}, word(1), 48);
  case kNoOp:
  case kPreempt:
    return sized(Marker{}, 4, 4);
  case kRecordTimer:
    return sized(Marker{}, word(1), 12);
  default:
    throw Error("unknown opcode {:#04x} at byte {}", opcode, offset_);
  }
}

} // namespace npuvae::device
