#pragma once

#include "compiler/conversion/tile_to_array/index_builder.h"
#include "compiler/dialect/array/array.h"

namespace npuvae::lowering {

/// Writes the body of one array.script.
class ScriptBuilder {
public:
  ScriptBuilder(IndexBuilder &builder, Index column, Index coreRow)
      : column(column), coreRow(coreRow), builder_(builder) {}

  void forEach(const Index &count, llvm::function_ref<void(Index)> body) const {
    builder_.forEach(count, body);
  }

  void ifLess(const Index &a, const Index &b, llvm::function_ref<void()> body) const {
    builder_.ifLess(a, b, body);
  }

  Index take(core::Fifo fifo) const {
    return {array::TakeOp::create(builder_, builder_.getIndexType(), array::Fifo(fifo)), builder_};
  }

  void give(core::Fifo fifo) const { array::GiveOp::create(builder_, array::Fifo(fifo)); }

  /// Takes a slot, uses it and gives it.
  void with(core::Fifo fifo, llvm::function_ref<void(Index)> use) const {
    use(take(fifo));
    give(fifo);
  }

  Index call(core::Opcode kernel, llvm::ArrayRef<Index> operands) const {
    const auto values = llvm::map_to_vector(operands, [&](const Index &i) { return builder_[i]; });
    return {array::KernelOp::create(builder_, builder_.getIndexType(),
                                    llvm::StringRef(core::findKernel(kernel)->name), values),
            builder_};
  }

  const Index column;
  /// From 0.
  const Index coreRow;

private:
  IndexBuilder &builder_;
};

} // namespace npuvae::lowering
