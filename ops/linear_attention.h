// The reference of ops::LinearAttention, and its gradient.
#pragma once

#include "ops/reference.h"

namespace npuvae::reference {

/// All three have one shape, that of an image or of tokens.
struct AttentionOperands {
  FloatTensor queries;
  FloatTensor keys;
  FloatTensor values;
};

FloatTensor linearAttention(const AttentionOperands &operands, ops::LinearAttention params,
                            ThreadPool &pool);

/// Turns a gradient with respect to the result into one with respect to each operand.
AttentionOperands linearAttentionGradients(const AttentionOperands &operands,
                                           ops::LinearAttention params, const FloatTensor &gradient,
                                           ThreadPool &pool);

} // namespace npuvae::reference
