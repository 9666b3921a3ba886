#pragma once

#include "runtime/backend.h"
#include "tests/support/error_bounds.h"
#include "tests/support/op_cases.h"

#include <gtest/gtest.h>

#include <memory>

namespace npuvae::test {

/// The length of a seeded series. Under the sanitizers, which are slow, only its start is run.
constexpr uint32_t seedCount(uint32_t usual) {
#ifdef NPUVAE_SANITIZED
  return (usual + 31) / 32;
#else
  return usual;
#endif
}

using BackendFactory = std::function<std::unique_ptr<runtime::Backend>(const ops::OpList &)>;

/// Decodes the case's input into a buffer that starts out full of NaNs.
std::vector<Bf16> decode(runtime::Backend &backend, const OpCase &opCase);

/// Holds a back end to the reference interpreter. Each value of a single op must lie within the
/// bounds that `tolerance` and the number formats give. How much a chain magnifies its roundings
/// depends on its weights, so that is measured: the back end's RMS distance from the unrounded
/// result may be `noiseMargin` times the reference's own.
testing::AssertionResult matchesReference(const BackendFactory &makeBackend, const OpCase &opCase,
                                          const Tolerance &tolerance = {},
                                          double noiseMargin = 1.5);

} // namespace npuvae::test
