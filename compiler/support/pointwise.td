include "mlir/IR/OpBase.td"

// What nn.pointwise, dd.pointwise and tile.pointwise share. `kind` names a row of the table in
// ops/pointwise.h, and `parameters` holds an f32 for each parameter of that row.
defvar PointwiseAttributes = (ins StrAttr:$kind, OptionalAttr<DictionaryAttr>:$parameters);
defvar PointwiseFormat = "$kind $input ($parameters^)? attr-dict-with-keyword";
defvar PointwiseMethods = [{
  ops::Pointwise function() { return compiler::pointwiseOf(getKind(), getParametersAttr()); }
  bool is(ops::PointwiseKind kind) { return function().kind == kind; }
}];
def PointwiseBuilder
    : OpBuilder<(ins "::mlir::Type":$type, "::mlir::Value":$input,
                     "const ops::Pointwise &":$function), [{
  build($_builder, $_state, type, input, $_builder.getStringAttr(function.row().name),
        compiler::parametersOf(function, $_builder));
}]>;

// The same for dd.binary and tile.binary.
def BinaryKindAttr : ConfinedAttr<StrAttr, [AttrConstraint<
    CPred<"::npuvae::compiler::findBinary(::llvm::cast<::mlir::StringAttr>($_self))">,
    "that names a binary op">]>;
defvar BinaryMethods = [{
  ops::Binary function() { return {compiler::findBinary(getKind())->kind}; }
}];
