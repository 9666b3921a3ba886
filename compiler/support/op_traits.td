include "mlir/IR/OpBase.td"

// op_traits.h says what each means.
class SharedTrait<string name> : NativeOpTrait<name> { let cppNamespace = "::npuvae::compiler"; }
def Multiplies : SharedTrait<"Multiplies">;
def HasParameters : SharedTrait<"HasParameters">;
def NeedsImage : SharedTrait<"NeedsImage">;
def KeepsOrder : SharedTrait<"KeepsOrder">;
