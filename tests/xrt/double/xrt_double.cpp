#include "tests/xrt/double/xrt_double.h"

#include "device/kernel_sets.h"
#include "runtime/sim/cycle_model.h"
#include "runtime/sim/simulator.h"
#include "support/error.h"
#include "tests/xrt/double/faults.h"

#include <algorithm>
#include <atomic>
#include <fstream>
#include <set>
#include <thread>

namespace xrt {
namespace {

using npuvae::Error;
using npuvae::test::Fault;

// From the kernel that aiecc declares: opcode, instr, ninstr, bo0 to bo4.
constexpr int kStream = 1;
constexpr int kWords = 2;
constexpr int kFirstBuffer = 3;

bool fault(std::string_view name) {
  return Fault::inEnvironment().is(name);
}

/// The rest of the first line that starts so.
std::string lineAfter(const std::string &path, std::string_view prefix) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);)
    if (line.starts_with(prefix))
      return line.substr(prefix.size());
  return "";
}

std::string kernelSetOf(const std::string &kernelName) {
  return kernelName.substr(kernelName.rfind('_') + 1);
}

npuvae::sim::Activity modelRun(std::span<const std::byte> stream, const std::string &kernelName,
                               const npuvae::sim::HostBuffers &buffers) {
  const auto &[input, output, scratch, weights, fifth] = buffers;
  return npuvae::sim::modelTiming({.overlay = npuvae::overlay::identity(),
                                   .streams = {{stream.begin(), stream.end()}},
                                   .weights = {weights.begin(), weights.end()},
                                   .scratchBytes = std::ssize(scratch),
                                   .kernelSets = {kernelSetOf(kernelName)}})
      .total;
}

void takeAsLongAs(const npuvae::sim::Activity &run, bool switchesOverlays) {
  const double cycles = run.cycles + (switchesOverlays ? npuvae::timing::kOverlaySwitchCycles : 0);
  std::this_thread::sleep_for(
      std::chrono::duration<double>(cycles / npuvae::timing::kCyclesPerSecond) +
      std::chrono::nanoseconds(fault("slow-dma") ? run.dramBytes() / 4 : 0));
}

} // namespace

unsigned system::enumerate_devices() {
  return fault("no-device") ? 0 : 1;
}

xclbin::xclbin(const std::string &path)
    : kernel_{lineAfter(path, "// kernel: ")}, fault_(lineAfter(path, "// fault: ")) {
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

  /// Returns whether another had it.
  bool giveArrayTo(int context, const std::string &kernelName) {
    const bool changesHands = std::exchange(holder, context) != context;
    if (changesHands)
      array = std::make_unique<npuvae::sim::Simulator>(
          npuvae::core::kernelSetNamed(kernelSetOf(kernelName)), npuvae::sim::HostBuffers(), 1);
    return changesHands;
  }
};

device::device(unsigned number) : state_(std::make_shared<State>()) {
  if (number >= system::enumerate_devices())
    throw Error("No such device with index '{}'", number);
}

uuid device::register_xclbin(const xclbin &file) {
  return {*state_->registered.insert(file.get_kernels().front().name).first, file.fault_};
}

struct hw_context::State {
  std::string kernelName;
  std::string fault;
  device on;
  int number;
  /// A run has failed, which leaves the array in the middle of its work.
  bool stuck = false;
  int runs = 0;
};

hw_context::hw_context(const device &on, const uuid &overlay) {
  if (fault("context") || !on.state_->registered.contains(overlay.kernelName))
    throw Error("DRM_IOCTL_AMDXDNA_CREATE_HWCTX IOCTL failed");
  state_ =
      std::make_shared<State>(State{overlay.kernelName, overlay.fault, on, ++on.state_->contexts});
  on.state_->giveArrayTo(state_->number, overlay.kernelName);
}

kernel::kernel(hw_context context, const std::string &name) : context_(std::move(context)) {
  if (name != context_.state_->kernelName)
    throw Error("No such kernel '{}'", name);
}

int kernel::group_id(int argument) const {
  return 100 + std::min(argument, kFirstBuffer);
}

struct bo::State {
  flags kind;
  int group;
  std::vector<std::byte> onHost;
  std::vector<std::byte> onDevice;
  /// Of a stream that has run for its time alone.
  std::optional<npuvae::sim::Activity> modelled;

  ~State() { heapBytes -= kind == flags::cacheable ? std::ssize(onHost) : 0; }

  /// What the process's instructions take.
  static inline std::atomic<int64_t> heapBytes = 0;
};

bo::bo(const device &, size_t bytes, flags kind, int group) : bytes_(bytes) {
  if (bytes == 0 || fault(kind == flags::cacheable ? "instructions" : "buffer"))
    throw Error("DRM_IOCTL_AMDXDNA_CREATE_BO IOCTL failed");
  const std::vector poison(bytes, npuvae::sim::kPoison);
  state_ = std::make_shared<State>(kind, group, poison, poison);
  if (kind != flags::cacheable)
    return;
  State::heapBytes += std::ssize(poison);
  if (State::heapBytes > npuvae::device::kInstructionHeapBytes)
    throw Error("DRM_IOCTL_AMDXDNA_CREATE_BO IOCTL failed: the heap is full");
}

bo::bo(const bo &parent, size_t bytes, size_t offset)
    : state_(parent.state_), bytes_(bytes), offset_(offset) {
  if (offset > parent.bytes_ || bytes > parent.bytes_ - offset)
    throw Error("sub buffer size and offset");
}

void *bo::map() {
  return state_->onHost.data();
}

void bo::sync(xclBOSyncDirection direction, size_t bytes, size_t offset) {
  if (fault("sync") || offset + bytes > bytes_)
    throw Error("DRM_IOCTL_AMDXDNA_SYNC_BO IOCTL failed");
  if (direction == XCL_BO_SYNC_BO_TO_DEVICE)
    std::copy_n(&state_->onHost[offset], bytes, &state_->onDevice[offset]);
  else
    std::copy_n(&state_->onDevice[offset], bytes, &state_->onHost[offset]);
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
  // The first is needed. A stream that uses another that was not given is out of bounds.
  for (int index = kFirstBuffer; index < std::ssize(arguments_); ++index)
    if (index == kFirstBuffer || !std::holds_alternative<std::monostate>(arguments_[index]))
      buffers[index - kFirstBuffer] =
          std::span(buffer(index, bo::flags::host_only).onDevice)
              .subspan(argument<bo>(index).offset_, argument<bo>(index).bytes_);
  device::State &npu = *context.on.state_;
  const bool switchesOverlays = npu.giveArrayTo(context.number, context.kernelName);
  if (buffers[0].size() == sizeof(uint32_t) && buffers[1].size() == sizeof(uint32_t)) {
    bo::State &stream = buffer(kStream, bo::flags::cacheable);
    if (!stream.modelled)
      stream.modelled = modelRun(stream.onDevice, context.kernelName, buffers);
    takeAsLongAs(*stream.modelled, switchesOverlays);
    context.stuck = false;
    return ERT_CMD_STATE_COMPLETED;
  }
  npu.array->map(buffers);
  const Fault planted = context.fault.empty() ? Fault::inEnvironment() : Fault(context.fault);
  npu.array->setHooks(planted.hooks());
  try {
    if (context.runs++ == 0 || !planted.is("stale"))
      npu.array->run(buffer(kStream, bo::flags::cacheable).onDevice);
  } catch (const Error &error) {
    if (planted.is("lost-token") && std::string_view(error.what()).starts_with("deadlock"))
      return ERT_CMD_STATE_TIMEOUT;
    throw;
  }
  context.stuck = false;

  const auto &[input, output, scratch, weights, fifth] = buffers;
  if (planted.is("wrong-product") && weights.size() > sizeof(uint32_t))
    std::ranges::fill(output.first(output.size() / 2), std::byte{0});
  if (planted.is("lost-bytes") && weights.size() > sizeof(uint32_t))
    std::ranges::fill(output.first(16), std::byte{0});
  return ERT_CMD_STATE_COMPLETED;
}

} // namespace xrt
