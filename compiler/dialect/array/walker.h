#pragma once

#include "compiler/dialect/array/array.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLFunctionalExtras.h>

namespace npuvae::array {

/// The index arithmetic that programs and scripts may use. A comparison (slt) is b - a, which is
/// positive where it holds.
struct Arithmetic {
  enum Kind : uint8_t { Add, Subtract, Times, Divide, Remainder };

  Kind kind;
  mlir::Value a;
  mlir::Value b;

  static std::optional<Arithmetic> of(mlir::Operation *op);

  /// Gives nothing for a division by zero or of a negative number.
  std::optional<int64_t> apply(int64_t left, int64_t right) const;
};

/// Runs a program's loops and arithmetic, and shows the visitor every other op as it is reached.
class Walker {
public:
  using Visitor = llvm::function_ref<llvm::LogicalResult(mlir::Operation *)>;

  /// Enters no region but those of scf.for and scf.if.
  llvm::LogicalResult walk(mlir::Block &block, Visitor visit);

  /// The value at the point that the walk has reached.
  int64_t operator[](mlir::Value value) const { return values_.lookup(value); }

  device::Tile tileOf(TileOpInterface op) const {
    return {static_cast<int>((*this)[op.getColumn()]), static_cast<int>((*this)[op.getRow()])};
  }

  device::Channel channelOf(ChannelOpInterface op) const {
    return {tileOf(op), static_cast<device::Direction>(op.getDirection()),
            static_cast<int>(op.getChannel())};
  }

  device::Descriptor descriptorOf(DescriptorOp op) const;

private:
  llvm::LogicalResult step(mlir::Operation *op, Visitor visit);

  llvm::DenseMap<mlir::Value, int64_t> values_;
};

} // namespace npuvae::array
