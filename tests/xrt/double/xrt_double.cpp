#include "tests/xrt/double/xrt_double.h"

#include "device/kernel_sets.h"
#include "runtime/sim/simulator.h"
#include "support/error.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>

namespace xrt {
namespace {

using npuvae::Error;

// From the kernel that aiecc declares: opcode, instr, ninstr, bo0 to bo4.
constexpr int kStream = 1;
constexpr int kWords = 2;
constexpr int kFirstBuffer = 3;

/// no-device, context, buffer, instructions and sync fail a call. timeout, abort and error end a
/// run so, and signal interrupts its first wait. In a run that is given weights, wrong-product
/// spoils half of the output and lost-bytes a little. With stale, only a context's first run
/// writes.
bool fault(std::string_view name) {
  const char *asked = std::getenv("XRT_DOUBLE_FAULT");
  return asked != nullptr && asked == name;
}

} // namespace

unsigned system::enumerate_devices() {
  return fault("no-device") ? 0 : 1;
}

xclbin::xclbin(const std::string &path) {
  constexpr std::string_view kPrefix = "// kernel: ";
  std::ifstream file(path);
  for (std::string line; kernel_.name.empty() && std::getline(file, line);)
    if (line.starts_with(kPrefix))
      kernel_.name = line.substr(kPrefix.size());
  if (kernel_.name.empty())
    throw Error("Invalid xclbin");
}

struct device::State {
  std::set<std::string> registered;
  int contexts = 0;
  /// The context that was made or run last. Its successor finds nothing of its own left on the
  /// array.
  int holder = 0;
  std::unique_ptr<npuvae::sim::Simulator> array;

  void giveArrayTo(int context, const std::string &kernelName) {
    if (std::exchange(holder, context) != context)
      array = std::make_unique<npuvae::sim::Simulator>(
          npuvae::core::kernelSetNamed(kernelName.substr(kernelName.rfind('_') + 1)),
          npuvae::sim::HostBuffers{}, 1);
  }
};

device::device(unsigned number) : state_(std::make_shared<State>()) {
  if (number >= system::enumerate_devices())
    throw Error("No such device with index '{}'", number);
}

uuid device::register_xclbin(const xclbin &file) {
  return {*state_->registered.insert(file.get_kernels().front().name).first};
}

struct hw_context::State {
  std::string kernelName;
  device on;
  int number;
  /// A run has failed, which leaves the array in the middle of its work.
  bool stuck = false;
  int runs = 0;
};

hw_context::hw_context(const device &on, const uuid &overlay) {
  if (fault("context") || !on.state_->registered.contains(overlay.kernelName))
    throw Error("DRM_IOCTL_AMDXDNA_CREATE_HWCTX IOCTL failed");
  state_ = std::make_shared<State>(State{overlay.kernelName, on, ++on.state_->contexts});
  on.state_->giveArrayTo(state_->number, state_->kernelName);
}

kernel::kernel(hw_context context, const std::string &name) : context_(std::move(context)) {
  if (name != context_.state_->kernelName)
    throw Error("No such kernel '{}'", name);
}

int kernel::group_id(int argument) const {
  return 100 + argument;
}

struct bo::State {
  flags kind;
  int group;
  std::vector<std::byte> onHost;
  std::vector<std::byte> onDevice;
};

bo::bo(const device &, size_t bytes, flags kind, int group) {
  if (bytes == 0 || fault(kind == flags::cacheable ? "instructions" : "buffer"))
    throw Error("DRM_IOCTL_AMDXDNA_CREATE_BO IOCTL failed");
  const std::vector poison(bytes, npuvae::sim::kPoison);
  state_ = std::make_shared<State>(State{kind, group, poison, poison});
}

void *bo::map() {
  return state_->onHost.data();
}

void bo::sync(xclBOSyncDirection direction) {
  if (fault("sync"))
    throw Error("DRM_IOCTL_AMDXDNA_SYNC_BO IOCTL failed");
  if (direction == XCL_BO_SYNC_BO_TO_DEVICE)
    state_->onDevice = state_->onHost;
  else
    state_->onHost = state_->onDevice;
}

template <typename T>
const T &run::argument(int index) const {
  const T *value = std::get_if<T>(&arguments_[index]);
  if (!value)
    throw Error("argument {} is unset or of the wrong type", index);
  return *value;
}

bo::State &run::buffer(int index, bo::flags kind) const {
  bo::State &state = *argument<bo>(index).state_;
  if (state.kind != kind || state.group != kernel_.group_id(index))
    throw Error("argument {} was allocated with the wrong flags or group", index);
  return state;
}

void run::start() {
  if (argument<uint64_t>(0) != 3)
    throw Error("the opcode is not that of a transaction");
  if (argument<uint32_t>(kWords) * sizeof(uint32_t) !=
      buffer(kStream, bo::flags::cacheable).onDevice.size())
    throw Error("the word count is not the stream's");
  started_ = true;
}

ert_cmd_state run::wait(std::chrono::milliseconds timeout) {
  if (!started_ || timeout.count() == 0)
    throw Error("this wait might never end");
  if (fault("signal") && !std::exchange(interrupted_, true))
    throw std::system_error(EINTR, std::system_category(), "the wait failed");
  hw_context::State &context = *kernel_.context_.state_;
  if (std::exchange(context.stuck, true) || fault("timeout"))
    return ERT_CMD_STATE_TIMEOUT;
  if (fault("abort"))
    return ERT_CMD_STATE_ABORT;
  if (fault("error"))
    return ERT_CMD_STATE_ERROR;

  npuvae::sim::HostBuffers buffers;
  for (int index = 0; index < std::ssize(buffers); ++index)
    buffers[index] = buffer(kFirstBuffer + index, bo::flags::host_only).onDevice;
  device::State &npu = *context.on.state_;
  npu.giveArrayTo(context.number, context.kernelName);
  npu.array->map(buffers);
  if (context.runs++ == 0 || !fault("stale"))
    npu.array->run(buffer(kStream, bo::flags::cacheable).onDevice);
  context.stuck = false;

  const auto &[input, output, scratch, weights] = buffers;
  if (fault("wrong-product") && weights.size() > sizeof(uint32_t))
    std::ranges::fill(output.first(output.size() / 2), std::byte{0});
  if (fault("lost-bytes") && weights.size() > sizeof(uint32_t))
    std::ranges::fill(output.first(16), std::byte{0});
  return ERT_CMD_STATE_COMPLETED;
}

} // namespace xrt
