// Shape and type rules, shared by the dd dialect's verifiers and the meta.json reader.
#pragma once

#include "ops/op_list.h"

#include <optional>
#include <string>

namespace npuvae::ops {

/// The rows of an activation, counting the batch: every extent but the last, multiplied.
int64_t rowCount(const Shape &shape);

/// Bytes of a dense tensor; BFP16 rounds the blocked axis up to whole blocks.
int64_t sizeInBytes(const TensorType &type);

/// The rule that the op breaks, with the offending values, or nothing if it is well formed.
std::optional<std::string> findViolation(const OpParams &params, std::span<const TensorType> inputs,
                                         std::span<const TensorType> constants,
                                         const TensorType &output);

/// Throws an Error that names the first ill-formed op, or a tensor read before it is written.
void validate(const OpList &list);

/// How many parts of its weights a Conv or MatMul multiplies by.
int64_t weightPartsUsed(const OpList &list, const Op &op);

/// Whether `op` is a Silu that only converts, because the GroupNorm that feeds it applied SiLU.
bool isSiluAlreadyApplied(const OpList &list, const Op &op);

} // namespace npuvae::ops
