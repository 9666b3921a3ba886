#pragma once

#include "compiler/import/onnx/onnx_model.h"
#include "meta/tuning/conv_cases.h"

namespace npuvae::importer {

/// One FusedConv node, with the case's weights.
OnnxModel modelOf(const meta::ConvCase &conv);

} // namespace npuvae::importer
