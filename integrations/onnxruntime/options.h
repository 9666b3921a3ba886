#pragma once

#include "integrations/onnxruntime/ort_calls.h"

#include <npuvae/npuvae.hpp>

namespace npuvae::ort {

/// The options that the session was given for this provider. Throws for one that is unknown or bad.
VaeOpenOptions readOptions(const OrtSessionOptions *session);

} // namespace npuvae::ort
