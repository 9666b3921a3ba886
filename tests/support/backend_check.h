#pragma once

#include "runtime/backend.h"
#include "tests/support/error_bounds.h"
#include "tests/support/op_cases.h"

#include <gtest/gtest.h>

#include <memory>

namespace npuvae::test {

using BackendFactory = std::function<std::unique_ptr<runtime::Backend>(const ops::OpList &)>;

/// Decodes the case's input into a buffer that starts out full of NaNs.
std::vector<Bf16> decode(runtime::Backend &backend, const OpCase &opCase);

/// Holds a back end to the reference interpreter. Each value of a single op must lie within the
/// bounds that `tolerance` and the number formats give. For a chain, the difference may have the
/// power of one independent rounding error per op.
testing::AssertionResult matchesReference(const BackendFactory &makeBackend, const OpCase &opCase,
                                          const Tolerance &tolerance = {});

} // namespace npuvae::test
