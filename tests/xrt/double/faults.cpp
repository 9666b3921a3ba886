#include "tests/xrt/double/faults.h"

#include "device/kernel_table.h"
#include "support/error.h"

#include <cstdlib>
#include <sstream>

namespace npuvae::test {
namespace {

constexpr device::Tile kWrongCore = {0, 3};

/// Tells, step by step, whether a core is about to call the faulty kernel.
class Trigger {
public:
  explicit Trigger(const std::vector<core::Opcode> &kernels)
      : faulty_(kernels.at(0)), awaited_(kernels.begin() + 1, kernels.end()) {}

  bool firesOn(const sim::Core &core) {
    const core::Opcode next = core.program.peek().header.opcode;
    std::erase(awaited_, next);
    const bool fires = awaited_.empty() && next == faulty_;
    hasFired_ |= fires;
    return fires;
  }

  bool hasFired() const { return hasFired_; }

private:
  core::Opcode faulty_;
  std::vector<core::Opcode> awaited_;
  bool hasFired_ = false;
};

void dropTokensOfResults(sim::ArrayState &array) {
  sim::DmaChannel &results = array.channel(overlay::resultPath(0).shim.on({0, device::kShimRow}));
  while (results.tokens() > 0)
    results.takeToken();
}

} // namespace

Fault::Fault(const std::string &text) {
  std::istringstream words(text);
  std::getline(words, name_, ':');
  for (std::string name; std::getline(words, name, '+');) {
    const core::KernelInfo *kernel = core::findKernel(name);
    if (!kernel)
      throw Error("the fault {} names no kernel", text);
    kernels_.push_back(kernel->opcode);
  }
}

Fault Fault::inEnvironment() {
  const char *text = std::getenv("XRT_DOUBLE_FAULT");
  return Fault(text ? text : "");
}

sim::Hooks Fault::hooks() const {
  if (kernels_.empty())
    return {};
  const auto trigger = std::make_shared<Trigger>(kernels_);
  if (is("wrong-kernel"))
    return {.beforeStep = [=](sim::Core &core) {
      while (trigger->firesOn(core) && core.tile == kWrongCore)
        core.program.skip();
    }};
  if (is("other-rounding"))
    return {.beforeStep = [=](sim::Core &core) {
      core.hardware.rounding = trigger->firesOn(core) ? Rounding::Floor : Rounding::NearestEven;
    }};
  if (!is("lost-token"))
    throw Error("the fault {} takes no kernel", name_);
  return {.beforeStep = [=](const sim::Core &core) { trigger->firesOn(core); },
          .beforeFirmware =
              [=](sim::ArrayState &array) {
                if (trigger->hasFired())
                  dropTokensOfResults(array);
              }};
}

} // namespace npuvae::test
