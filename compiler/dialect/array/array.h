#pragma once

#include "device/core_abi.h"
#include "device/descriptor.h"
#include "device/device_program.h"
#include "device/kernel_table.h"

#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/OpDefinition.h>
#include <mlir/IR/OpImplementation.h>

#include "compiler/dialect/array/array.dialect-decls.inc"
#include "compiler/dialect/array/array.enum-decls.inc"

#define GET_TYPEDEF_CLASSES
#include "compiler/dialect/array/array.typedef-decls.inc"

#define GET_ATTRDEF_CLASSES
#include "compiler/dialect/array/array.attrdef-decls.inc"

#include "compiler/dialect/array/array.op-interface-decls.inc"

#define GET_OP_CLASSES
#include "compiler/dialect/array/array.op-decls.inc"

namespace npuvae::array {

/// Each buffer starts at a multiple of this within its host buffer.
constexpr int64_t kBufferAlignment = 64;

} // namespace npuvae::array
