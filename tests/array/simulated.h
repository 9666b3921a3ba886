#pragma once

#include "compiler/compile.h"
#include "ops/error.h"
#include "runtime/sim/sim_backend.h"
#include "tests/support/backend_check.h"

namespace npuvae::test {

inline meta::DeviceProgram compileForDevice(const ops::OpList &list, compiler::Fusion fusion) {
  compiler::CompiledModel compiled = compiler::compileOpList(list, {.fusion = fusion});
  if (!compiled.deviceProgram)
    throw Error("{}", compiled.whyNoDeviceProgram);
  return std::move(*compiled.deviceProgram);
}

/// The list gives only the shapes of the input and the output.
inline std::unique_ptr<runtime::Backend> simulate(meta::DeviceProgram program,
                                                  const ops::OpList &list, int threads = 2) {
  return runtime::makeSimBackend(std::move(program), list.tensors[list.input].type.shape,
                                 list.tensors[list.output].type.shape, threads);
}

inline BackendFactory simulatorWith(compiler::Fusion fusion) {
  return [=](const ops::OpList &list) { return simulate(compileForDevice(list, fusion), list); };
}

} // namespace npuvae::test
