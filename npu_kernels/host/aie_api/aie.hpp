// A host stand-in for the part of AMD's AIE API that the kernels use, under the same names. It
// keeps the core's reset rounding mode and alignment rules. Its fp32 arithmetic is IEEE, which the
// core's is not to the last bit.
#pragma once

#include "npu_kernels/host/arithmetic.h"
#include "npu_kernels/host/block_streams.h"
#include "npu_kernels/host/vectors.h"
