// Every call of XRT. The sequence is that of mlir-aie's host programs for an xclbin.
#include "runtime/xrt/plugin/interface.h"

#include <xrt/experimental/xrt_system.h>
#include <xrt/experimental/xrt_version.h>
#include <xrt/experimental/xrt_xclbin.h>
#include <xrt/xrt_bo.h>
#include <xrt/xrt_device.h>
#include <xrt/xrt_hw_context.h>
#include <xrt/xrt_kernel.h>

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

namespace npuvae::xrt_plugin {
namespace {

// The kernel's arguments, as aiecc declares them.
constexpr int kOpcodeArgument = 0;
constexpr int kStreamArgument = 1;
constexpr int kWordCountArgument = 2;
constexpr int kFirstBufferArgument = 3;
constexpr uint64_t kTransactionOpcode = 3;
/// The firmware translates the addresses of no more than these.
constexpr size_t kMaxArguments = 5;

std::string describe(ert_cmd_state state, unsigned timeoutMs) {
  switch (state) {
  case ERT_CMD_STATE_TIMEOUT:
    return "it timed out, by the driver's watchdog or after " + std::to_string(timeoutMs) + " ms";
  case ERT_CMD_STATE_ABORT:
    return "the driver aborted it";
  case ERT_CMD_STATE_ERROR:
    return "the firmware reported an error";
  case ERT_CMD_STATE_NORESPONSE:
    return "the firmware did not respond";
  default:
    return "it ended in XRT's state " + std::to_string(state);
  }
}

/// The driver's wait is a bare ioctl, which a signal handler interrupts.
ert_cmd_state waitThroughSignals(xrt::run &run, std::chrono::milliseconds timeout) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + timeout;
  while (timeout.count() > 0) {
    try {
      return run.wait(timeout);
    } catch (const std::system_error &error) {
      if (error.code().value() != EINTR)
        throw;
    }
    timeout = std::chrono::duration_cast<std::chrono::milliseconds>(deadline - Clock::now());
  }
  return ERT_CMD_STATE_TIMEOUT;
}

template <typename Work>
Failure catching(const Work &work) {
  thread_local std::string message;
  try {
    work();
    return nullptr;
  } catch (const std::exception &error) {
    message = error.what();
    return message.c_str();
  }
}

} // namespace

struct Session {
  explicit Session(unsigned deviceNumber) : device_(deviceNumber) {}

  // Every context stays open, and the driver switches between them as runs come.
  void addOverlay(const std::string &xclbin, std::string kernelName) {
    overlays_.push_back({device_.register_xclbin(xrt::xclbin(xclbin)), std::move(kernelName)});
    kernel(overlays_.size() - 1);
  }

  void *addBuffer(size_t bytes) {
    // aiecc connects every buffer argument to the host's memory, so they have one group.
    const int group = kernel(0).group_id(kFirstBufferArgument);
    return buffers_.emplace_back(device_, bytes, xrt::bo::flags::host_only, group).map();
  }

  void sync(unsigned buffer, xclBOSyncDirection direction, size_t firstByte, size_t bytes) {
    buffers_.at(buffer).sync(direction, bytes, firstByte);
  }

  void addStream(unsigned overlay, const void *stream, size_t bytes,
                 const std::vector<Binding> &bindings) {
    if (bindings.size() > kMaxArguments)
      throw std::length_error("a run takes at most five buffers");
    std::vector<xrt::bo> arguments;
    for (const auto [number, firstByte] : bindings) {
      const xrt::bo &whole = buffers_.at(number);
      arguments.push_back(firstByte == 0 ? whole
                                         : xrt::bo(whole, whole.size() - firstByte, firstByte));
    }
    xrt::bo buffer(device_, bytes, xrt::bo::flags::cacheable,
                   kernel(overlay).group_id(kStreamArgument));
    std::memcpy(buffer.map(), stream, bytes);
    buffer.sync(XCL_BO_SYNC_BO_TO_DEVICE);
    streams_.push_back(
        {buffer, static_cast<uint32_t>(bytes / sizeof(uint32_t)), overlay, std::move(arguments)});
  }

  void dropStreams() { streams_.clear(); }

  void run(unsigned stream, unsigned timeoutMs) {
    try {
      submitAndWait(streams_.at(stream), timeoutMs);
    } catch (const std::exception &) {
      // Cores and DMAs may be anywhere in their work. Only a new context resets them.
      // xrt::run::abort() is not used: it queues a command, and waits for it without a limit.
      for (Overlay &overlay : overlays_) {
        overlay.kernel.reset();
        overlay.context.reset();
      }
      throw;
    }
  }

private:
  struct Stream {
    xrt::bo buffer;
    uint32_t words;
    unsigned overlay;
    std::vector<xrt::bo> arguments;
  };

  struct Overlay {
    xrt::uuid id;
    std::string kernelName;
    std::optional<xrt::hw_context> context = {};
    std::optional<xrt::kernel> kernel = {};
  };

  const xrt::kernel &kernel(size_t number) {
    Overlay &overlay = overlays_.at(number);
    if (!overlay.kernel)
      overlay.kernel.emplace(overlay.context.emplace(device_, overlay.id), overlay.kernelName);
    return *overlay.kernel;
  }

  void submitAndWait(const Stream &stream, unsigned timeoutMs) {
    xrt::run run(kernel(stream.overlay));
    run.set_arg(kOpcodeArgument, kTransactionOpcode);
    run.set_arg(kStreamArgument, stream.buffer);
    run.set_arg(kWordCountArgument, stream.words);
    int argument = kFirstBufferArgument;
    for (const xrt::bo &buffer : stream.arguments)
      run.set_arg(argument++, buffer);
    run.start();
    const ert_cmd_state state = waitThroughSignals(run, std::chrono::milliseconds(timeoutMs));
    if (state != ERT_CMD_STATE_COMPLETED)
      throw std::runtime_error(describe(state, timeoutMs));
  }

  xrt::device device_;
  std::vector<xrt::bo> buffers_;
  std::vector<Stream> streams_;
  // Last, so that the array stops before its buffers are freed.
  std::vector<Overlay> overlays_;
};

namespace {

void version(unsigned *major, unsigned *minor) {
  *major = xrt::version::major();
  *minor = xrt::version::minor();
}

Failure listDevices(OnName onName, void *context) {
  return catching([&] {
    const unsigned count = xrt::system::enumerate_devices();
    for (unsigned number = 0; number < count; ++number)
      onName(context, xrt::device(number).get_info<xrt::info::device::bdf>().c_str());
  });
}

Failure listKernels(const char *xclbin, OnName onName, void *context) {
  return catching([&] {
    const xrt::xclbin file{std::string(xclbin)};
    for (const xrt::xclbin::kernel &kernel : file.get_kernels())
      onName(context, kernel.get_name().c_str());
  });
}

Failure openSession(unsigned device, Session **session) {
  return catching([&] { *session = new Session(device); });
}

void closeSession(Session *session) {
  delete session;
}

Failure addOverlay(Session *session, const char *xclbin, const char *kernel) {
  return catching([&] { session->addOverlay(xclbin, kernel); });
}

Failure addBuffer(Session *session, size_t bytes, void **mapped) {
  return catching([&] { *mapped = session->addBuffer(bytes); });
}

template <xclBOSyncDirection Direction>
Failure syncBuffer(Session *session, unsigned buffer, size_t firstByte, size_t bytes) {
  return catching([&] { session->sync(buffer, Direction, firstByte, bytes); });
}

Failure addStream(Session *session, unsigned overlay, const void *stream, size_t bytes,
                  const Binding *arguments, size_t argumentCount) {
  return catching(
      [&] { session->addStream(overlay, stream, bytes, {arguments, arguments + argumentCount}); });
}

void dropStreams(Session *session) {
  session->dropStreams();
}

Failure run(Session *session, unsigned stream, unsigned timeoutMs) {
  return catching([&] { session->run(stream, timeoutMs); });
}

} // namespace

extern "C" [[gnu::visibility("default")]] const Functions npuvaeXrtPlugin4 = {
    .version = version,
    .listDevices = listDevices,
    .listKernels = listKernels,
    .open = openSession,
    .close = closeSession,
    .addOverlay = addOverlay,
    .addBuffer = addBuffer,
    .syncToDevice = syncBuffer<XCL_BO_SYNC_BO_TO_DEVICE>,
    .syncFromDevice = syncBuffer<XCL_BO_SYNC_BO_FROM_DEVICE>,
    .addStream = addStream,
    .dropStreams = dropStreams,
    .run = run,
};

} // namespace npuvae::xrt_plugin
