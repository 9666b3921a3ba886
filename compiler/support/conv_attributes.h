// Between ops::Conv and the attributes of conv_attributes.td.
#pragma once

#include "ops/op_list.h"

#include <mlir/IR/Builders.h>

namespace npuvae::compiler {

template <typename ConvOp>
ops::Conv convParamsOf(ConvOp op) {
  ops::Conv conv;
  if (const auto strides = op.getStrides())
    llvm::copy(*strides, conv.strides.begin());
  if (const auto dilations = op.getDilations())
    llvm::copy(*dilations, conv.dilations.begin());
  if (const auto pads = op.getPads())
    llvm::copy(*pads, conv.pads.emplace().begin());
  conv.groups = op.getGroups().value_or(conv.groups);
  return conv;
}

inline llvm::SmallVector<mlir::NamedAttribute> convAttributes(const ops::Conv &conv,
                                                              mlir::Builder &builder) {
  constexpr ops::Conv kDefault;
  llvm::SmallVector<mlir::NamedAttribute> attributes;
  if (conv.strides != kDefault.strides)
    attributes.emplace_back("strides", builder.getDenseI64ArrayAttr(conv.strides));
  if (conv.dilations != kDefault.dilations)
    attributes.emplace_back("dilations", builder.getDenseI64ArrayAttr(conv.dilations));
  if (conv.pads)
    attributes.emplace_back("pads", builder.getDenseI64ArrayAttr(*conv.pads));
  if (conv.groups != kDefault.groups)
    attributes.emplace_back("groups", builder.getI64IntegerAttr(conv.groups));
  return attributes;
}

} // namespace npuvae::compiler
