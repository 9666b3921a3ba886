// The stand-in's BFP16 operands: how they are read, written and multiplied.
#pragma once

#include "npu_kernels/host/matrix_unit.h"
#include "npu_kernels/host/vectors.h"
#include "support/error.h"

/// The address unit's walk through three nested loops. It takes `num1` steps of `inc1` and then one
/// of `inc2`; after `num2` of those, the next is of `inc3` instead.
class dims_3d_t {
public:
  dims_3d_t(unsigned num1, int inc1, unsigned num2, int inc2, int inc3)
      : num1_(num1), num2_(num2), inc1_(inc1), inc2_(inc2), inc3_(inc3) {}

  int step() {
    if (count1_++ < num1_)
      return inc1_;
    count1_ = 0;
    if (count2_++ < num2_)
      return inc2_;
    count2_ = 0;
    return inc3_;
  }

private:
  unsigned num1_, num2_;
  int inc1_, inc2_, inc3_;
  unsigned count1_ = 0, count2_ = 0;
};

template <typename T>
T *add_3d_byte(T *pointer, dims_3d_t &walk) {
  static_assert(sizeof(T) == 1);
  return pointer + walk.step();
}

namespace aie {

template <typename T, unsigned N>
struct block_vector {
  static_assert(std::is_same_v<T, bfp16ebs8> && N == 64);

  /// Refers to the core's memory. No kernel overwrites a value that it has loaded and not yet used,
  /// since Peano is reported to read it late too.
  explicit block_vector(const std::byte *bytes)
      : loaded_(reinterpret_cast<const npuvae::core::OperandBlocks *>(bytes)) {}

  const npuvae::core::OperandBlocks &blocks() const { return loaded_ ? *loaded_ : encoded_; }

  const npuvae::core::DecodedOperand &asLeft() const {
    if (!std::exchange(hasLeft_, true))
      npuvae::core::matrixUnit().decodeLeft(blocks(), left_);
    return left_;
  }

  const npuvae::core::DecodedOperand &asRight() const {
    if (!std::exchange(hasRight_, true))
      npuvae::core::matrixUnit().decodeRight(blocks(), right_);
    return right_;
  }

  static block_vector encode(const vector<float, N> &values, npuvae::Rounding rounding) {
    block_vector result(nullptr);
    for (size_t row = 0; row < result.encoded_.size(); ++row)
      result.encoded_[row] = npuvae::Bfp16Block::encode(
          std::span<const float, 8>(&values.lanes[8 * row], 8), rounding);
    return result;
  }

private:
  const npuvae::core::OperandBlocks *loaded_;
  npuvae::core::OperandBlocks encoded_;
  /// Kept, since most operands are multiplied twice.
  mutable bool hasLeft_ = false, hasRight_ = false;
  mutable npuvae::core::DecodedOperand left_, right_;
};

/// The core reads operands through a FIFO that is fed 64 bytes per pop, 8 fewer than a pop takes.
/// Two patterns are reported to work on silicon: any number of pops from the start of a 64-byte
/// line, and two pops from at most 48 bytes into one. Anything else is refused.
template <typename T, unsigned N>
class block_vector_input_buffer_stream {
public:
  explicit block_vector_input_buffer_stream(const T *pointer)
      : core_(npuvae::core::HostCore::current()) {
    ++core_.work.streamsOpened;
    moveTo(core_.addressOf(pointer));
  }

  block_vector<T, N> pop() { return block_vector<T, N>(advance()); }

  block_vector<T, N> pop_seek_byte(int bytes) {
    const std::byte *operand = advance();
    ++core_.work.seeks;
    moveTo(address_ + bytes);
    return block_vector<T, N>(operand);
  }

  block_vector<T, N> pop_seek_byte(dims_3d_t &walk) { return pop_seek_byte(walk.step()); }

  block_vector<T, N> pop_seek(int operands) {
    return pop_seek_byte(operands * npuvae::core::kOperandBytes);
  }

  void seek_byte(int bytes) {
    if (pops_ != 0)
      throw npuvae::Error("a block stream that has read ahead must seek with its last pop");
    moveTo(address_ + bytes);
  }

private:
  void moveTo(int64_t address) {
    address_ = address;
    startInLine_ = address & 63;
    pops_ = 0;
  }

  const std::byte *advance() {
    if (++pops_ > (startInLine_ <= 48 ? 2 : 0) && startInLine_ != 0)
      throw npuvae::Error("misaligned block stream: pop {} from {} bytes into a 64-byte line "
                          "reads garbage",
                          pops_, startInLine_);
    const std::byte *operand = core_.checkedAccess(address_, npuvae::core::kOperandBytes, 1);
    ++core_.work.pops;
    address_ += npuvae::core::kOperandBytes;
    return operand;
  }

  npuvae::core::HostCore &core_;
  int64_t address_ = 0;
  int startInLine_ = 0;
  int pops_ = 0;
};

template <typename T, unsigned N>
class block_vector_output_buffer_stream {
public:
  explicit block_vector_output_buffer_stream(T *pointer)
      : core_(npuvae::core::HostCore::current()), address_(core_.addressOf(pointer)) {
    core_.checkedAccess(address_, npuvae::core::kOperandBytes, 64);
  }

  void push(const block_vector<T, N> &operand) {
    const npuvae::core::OperandBlocks blocks = operand.blocks();
    std::memcpy(core_.checkedAccess(address_, sizeof(blocks), 1), &blocks, sizeof(blocks));
    core_.work.stores[address_ / npuvae::core::kBankBytes] += 2;
    address_ += sizeof(blocks);
  }

private:
  npuvae::core::HostCore &core_;
  int64_t address_;
};

} // namespace aie

/// sums[i][j] + the dot product of block i of `a` and block j of `b`.
[[gnu::always_inline]] inline aie::accum<accfloat, 64>
mac_8x8_8x8T(const aie::block_vector<bfp16ebs8, 64> &a, const aie::block_vector<bfp16ebs8, 64> &b,
             const aie::accum<accfloat, 64> &sums) {
  ++aie::detail::work().products;
  aie::detail::work().resultIsPending = true;
  aie::accum<accfloat, 64> result;
  npuvae::core::matrixUnit().multiplyAccumulate(a.asLeft(), b.asRight(), sums.values.lanes.data(),
                                                result.values.lanes.data());
  return result;
}
