// Where the values of the tile dialect lie in the host buffers.
#pragma once

#include "compiler/conversion/tile_to_array/packing.h"
#include "compiler/dialect/array/array.h"
#include "compiler/schedule/grid.h"
#include "device/device_program.h"

#include <map>

namespace npuvae::lowering {

class Storage {
public:
  /// Every job must have grown a grid's layout before the first buffer is asked for.
  schedule::GridLayout &layoutOf(mlir::Value grid);

  /// Gives those of these grids that have one type one layout, so that their buffers can stand in
  /// for each other. It comes before anything else.
  void layOutAlike(llvm::ArrayRef<mlir::Value> grids);

  /// Cuts the grids into panels whose rows are too long to step over.
  void fitSteps(int64_t stepBytes);

  /// Puts the inputs, or the outputs, into their host buffer, and says where the host finds each.
  std::vector<device::HostLayout> placeSideBySide(array::Argument argument, mlir::ValueRange grids);

  /// Buffers are declared at the start of this program.
  void declareIn(array::ProgramOp program) { program_ = program; }

  mlir::Value bufferOf(mlir::Value grid);
  /// The buffer of a table or of moments. It grows to `bytes` if it is smaller.
  mlir::Value bufferOf(mlir::Value value, int64_t bytes);
  /// Gives null for a constant, and for what never reaches DRAM.
  mlir::Value findBuffer(mlir::Value value) const;
  /// How far its buffer has grown, which is 0 if it has none.
  int64_t bytesOf(mlir::Value value) const;
  /// Zeros follow the data, up to `bytes`.
  mlir::Value constant(const Bytes &data, int64_t bytes = 0);
  /// Convolutions that pack the same weights in the same way share a buffer.
  array::BufferOp weightsOf(tile::ConvolveOp convolve, const schedule::SweepPlan &plan);

private:
  device::HostLayout hostLayoutOf(mlir::Value grid, int64_t offset);
  array::BufferOp declare(array::Argument argument, int64_t bytes);

  struct Place {
    array::Argument argument;
    int64_t offset;
  };

  /// Only inputs and outputs have a place here.
  llvm::DenseMap<mlir::Value, Place> places_;
  array::ProgramOp program_;
  array::BufferOp lastDeclared_;
  /// The grid whose layout another has.
  llvm::DenseMap<mlir::Value, mlir::Value> laidOutLike_;
  /// A std::map keeps references to its layouts valid as it grows.
  std::map<void *, schedule::GridLayout> layouts_;
  llvm::DenseMap<mlir::Value, array::BufferOp> buffers_;
  std::map<PackingKey, array::BufferOp> packedWeights_;
};

} // namespace npuvae::lowering
