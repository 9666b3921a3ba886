#pragma once

#include "ops/op_list_builder.h"

namespace npuvae::test {

using synthetic::kToBfp16;
using synthetic::kToSplitBf16;
using synthetic::kToSplitBfp16;
using synthetic::OpListBuilder;
using synthetic::randomBf16;
using synthetic::Result;

} // namespace npuvae::test
