// Shape and type rules, shared by the dd dialect's verifiers and the meta.json reader.
#pragma once

#include "ops/op_list.h"

#include <optional>
#include <string>

namespace npuvae::ops {

/// Bytes of a dense tensor; BFP16 rounds the blocked axis up to whole blocks.
int64_t sizeInBytes(const TensorType &type);

/// The rule that the op breaks, with the offending values, or nothing if it is well formed.
std::optional<std::string> findViolation(const OpParams &params, std::span<const TensorType> inputs,
                                         std::span<const TensorType> constants,
                                         const TensorType &output);

/// Throws an Error that names the first ill-formed op, or a tensor read before it is written.
void validate(const OpList &list);

} // namespace npuvae::ops
