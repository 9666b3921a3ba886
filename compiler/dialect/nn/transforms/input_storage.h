#pragma once

#include "support/shape.h"
#include "support/view.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>

namespace npuvae::nn {

/// The image or tokens in which the host stores an input, and the input as a view of them.
struct InputStorage {
  Shape shape;
  View view;
  /// Whether the input is that shape with its last axis moved to second place.
  bool isChannelsFirst = false;
};

/// For each argument of a function of primitives, the storage that suits the first convolution or
/// projection that meets its elements. Where none does, the channels are taken to be first,
/// unless a softmax or a constant for each channel shows them to be last.
std::vector<InputStorage> chooseInputStorage(mlir::func::FuncOp function);

} // namespace npuvae::nn
