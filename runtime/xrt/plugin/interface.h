// What the runtime asks of the plug-in, which alone links XRT. Only C types cross, since the two
// may come from different compilers.
#pragma once

#include <cstddef>

namespace npuvae::xrt_plugin {

/// Overlays on a device, with the buffers that they share and their instruction streams. One thread
/// uses it at a time.
struct Session;

/// Null, or what went wrong. The text lasts until the thread's next call.
using Failure = const char *;

using OnName = void (*)(void *context, const char *name);

/// An argument of a run: one of the session's buffers, from some byte to its end.
struct Binding {
  unsigned buffer;
  size_t firstByte;
};

using Sync = Failure (*)(Session *session, unsigned buffer, size_t firstByte, size_t bytes);

struct Functions {
  /// Gives the version of the XRT that is loaded.
  void (*version)(unsigned *major, unsigned *minor);
  /// Gives each device's PCI address, in the order of their numbers.
  Failure (*listDevices)(OnName onName, void *context);
  Failure (*listKernels)(const char *xclbin, OnName onName, void *context);

  Failure (*open)(unsigned device, Session **session);
  void (*close)(Session *session);

  /// Gives the overlay a context of its own. Overlays are numbered as they are added, and the first
  /// comes before any buffer.
  Failure (*addOverlay)(Session *session, const char *xclbin, const char *kernel);

  /// Buffers are numbered as they are added.
  Failure (*addBuffer)(Session *session, size_t bytes, void **mapped);
  Sync syncToDevice;
  Sync syncFromDevice;

  /// Copies the stream to the device. Streams are numbered as they are added.
  Failure (*addStream)(Session *session, unsigned overlay, const void *stream, size_t bytes,
                       const Binding *arguments, size_t argumentCount);
  /// Gives their room in the driver's heap back. Numbers start from 0 again.
  void (*dropStreams)(Session *session);
  /// Runs the stream on its overlay, and waits for it. After a failure, all contexts are made anew.
  Failure (*run)(Session *session, unsigned stream, unsigned timeoutMs);
};

/// The plug-in's one export, a Functions. Raise its number with any change to this file.
constexpr const char *kFunctionsSymbol = "npuvaeXrtPlugin4";

} // namespace npuvae::xrt_plugin
