#pragma once

#include "compiler/driver/compile.h"
#include "device/host_access.h"
#include "runtime/sim/sim_backend.h"
#include "support/error.h"
#include "tests/support/backend_check.h"

namespace npuvae::test {

/// Whatever the compiler writes must also pass the check that stands before a real NPU.
inline device::DeviceProgram safeForAnNpu(device::DeviceProgram program) {
  for (size_t run = 0; run < program.streams.size(); ++run)
    device::requireInsideBuffers(program.streams[run], device::bufferSizesOf(program, run));
  return program;
}

inline device::DeviceProgram compileForDevice(const ops::OpList &list, compiler::Fusion fusion) {
  compiler::CompiledModel compiled = compiler::compileOpList(list, {.fusion = fusion});
  if (!compiled.deviceProgram)
    throw Error("{}", compiled.whyNoDeviceProgram);
  return safeForAnNpu(std::move(*compiled.deviceProgram));
}

/// The list gives only the shapes of the input and the output.
inline std::unique_ptr<runtime::Backend> simulate(device::DeviceProgram program,
                                                  const ops::OpList &list, int threads = 2) {
  return runtime::makeSimBackend(std::move(program), list.shapesOf(list.inputs),
                                 list.shapesOf(list.outputs), threads);
}

inline BackendFactory simulatorWith(compiler::Fusion fusion) {
  return [=](const ops::OpList &list) { return simulate(compileForDevice(list, fusion), list); };
}

} // namespace npuvae::test
