#pragma once

#include <span>

namespace npuvae::cpu {

/// Within a few units in fp32's last place.
void sigmoid(std::span<const float> values, float *results);

} // namespace npuvae::cpu
