// What the runtime asks of the plug-in, which alone links XRT. Only C types cross, since the two
// may come from different compilers.
#pragma once

#include <cstddef>

namespace npuvae::xrt_plugin {

/// An overlay on a device, with its buffers and instruction streams. One thread uses it at a time.
struct Session;

/// Null, or what went wrong. The text lasts until the thread's next call.
using Failure = const char *;

using OnName = void (*)(void *context, const char *name);

struct Functions {
  /// Of the XRT that is loaded.
  void (*version)(unsigned *major, unsigned *minor);
  /// Gives each device's PCI address, in the order of their numbers.
  Failure (*listDevices)(OnName onName, void *context);
  Failure (*listKernels)(const char *xclbin, OnName onName, void *context);

  Failure (*open)(unsigned device, const char *xclbin, const char *kernel, Session **session);
  void (*close)(Session *session);

  /// Buffers are numbered as they are added, which is the order of a run's arguments.
  Failure (*addBuffer)(Session *session, size_t bytes, void **mapped);
  Failure (*syncToDevice)(Session *session, unsigned buffer);
  Failure (*syncFromDevice)(Session *session, unsigned buffer);

  /// Copies the stream to the device. Streams are numbered as they are added.
  Failure (*addStream)(Session *session, const void *stream, size_t bytes);
  /// Waits for the run to end. After a failure, the next run starts on a freshly loaded overlay.
  Failure (*run)(Session *session, unsigned stream, unsigned timeoutMs);
};

/// The plug-in's one export, a Functions. Raise its number with any change to this file.
constexpr const char *kFunctionsSymbol = "npuvaeXrtPlugin1";

} // namespace npuvae::xrt_plugin
