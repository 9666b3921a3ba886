include "mlir/IR/CommonAttrConstraints.td"

class ConvList<int count> : OptionalAttr<ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<count>]>>;

// The fields of ops::Conv, for nn.conv and dd.conv. One that is absent is at its default.
defvar ConvAttributes = (ins ConvList<2>:$strides, ConvList<2>:$dilations, ConvList<4>:$pads,
                             OptionalAttr<I64Attr>:$groups);
