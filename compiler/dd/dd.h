#pragma once

#include "ops/op_list.h"

#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/BuiltinTypes.h>
#include <mlir/IR/OpDefinition.h>
#include <mlir/IR/OpImplementation.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

#include "compiler/dd/dd.dialect-decls.inc"

#define GET_TYPEDEF_CLASSES
#include "compiler/dd/dd.typedef-decls.inc"

#define GET_OP_CLASSES
#include "compiler/dd/dd.op-decls.inc"
