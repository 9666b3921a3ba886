// Runs in the chroot, against the installed library and AMD's real XRT.
#include "runtime/xrt/plugin/interface.h"

#include <npuvae/npuvae.hpp>

#include <dlfcn.h>

#include <iostream>

int main(int argc, char **argv) try {
  using namespace npuvae;
  if (argc == 3) {
    const Decoder decoder(argv[1], {parseBackend(argv[2])});
    std::cout << "opened on " << nameOf(decoder.backend()) << '\n';
    return 0;
  }
  void *plugin = argc == 4 ? dlopen(argv[2], RTLD_NOW) : nullptr;
  if (!plugin)
    throw std::runtime_error("usage: probe BUNDLE BACKEND, or probe --kernels PLUGIN XCLBIN");
  const auto &functions =
      *static_cast<const xrt_plugin::Functions *>(dlsym(plugin, xrt_plugin::kFunctionsSymbol));
  const auto print = [](void *, const char *name) { std::cout << name << '\n'; };
  if (const auto failure = functions.listKernels(argv[3], print, nullptr))
    throw std::runtime_error(failure);
} catch (const std::exception &error) {
  std::cout << error.what() << '\n';
  return 2;
}
