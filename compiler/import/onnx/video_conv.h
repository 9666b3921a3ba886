#pragma once

#include "compiler/import/onnx/tensor_builder.h"

namespace npuvae::importer {

/// Spells a convolution of [batch, channels, time, height, width] as one of images. Each image is a
/// frame of the result, and has the frames that its taps meet as further channels. The weights are
/// [out, in / groups, time, height, width], and `inFrame` is the geometry of one time tap.
Tensor convolveVideo(TensorBuilder &builder, Tensor video, const Floats &weights,
                     const Floats &bias, const ops::ConvAxis &time, ops::ConvGeometry inFrame);

} // namespace npuvae::importer
