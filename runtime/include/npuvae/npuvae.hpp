// npuvae's C++20 API: decodes latents with a bundle that `npuvae compile-model` made.
//
// All of it is inline over the C API, so no C++ type crosses into the library, and a program is
// tied to neither the library's compiler nor its release.
#pragma once

#include <npuvae/npuvae.h>

#include <chrono>
#include <exception>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace npuvae {
// A release that changes the layout of a type below renames this namespace, so that code built
// against two releases can share a process.
inline namespace v1 {

/// npuvae.h says what each of these means.
enum class Status : npuvae_status {
  InvalidArgument = NPUVAE_INVALID_ARGUMENT,
  BadBundle = NPUVAE_BAD_BUNDLE,
  BackendUnavailable = NPUVAE_BACKEND_UNAVAILABLE,
  BackendFailed = NPUVAE_BACKEND_FAILED,
  Cancelled = NPUVAE_CANCELLED,
  Busy = NPUVAE_BUSY,
  OutOfMemory = NPUVAE_OUT_OF_MEMORY,
  Unexpected = NPUVAE_UNEXPECTED,
};

/// Every failure of the library. what() names the cause and, if any, the remedy.
class Exception : public std::runtime_error {
public:
  Exception(Status status, const char *message) : std::runtime_error(message), status_(status) {}

  Status status() const noexcept { return status_; }

private:
  Status status_;
};

namespace detail {

inline void check(npuvae_status status) {
  if (status != NPUVAE_OK)
    throw Exception(static_cast<Status>(status), npuvae_last_error());
}

} // namespace detail

/// The release of the library that is running, as "MAJOR.MINOR.PATCH".
inline std::string_view version() noexcept {
  return npuvae_version();
}

enum class Backend : npuvae_backend {
  /// The NPU where there is one, or else the CPU. The others never fall back.
  Auto = NPUVAE_BACKEND_AUTO,
  Xrt = NPUVAE_BACKEND_XRT,
  Sim = NPUVAE_BACKEND_SIM,
  Cpu = NPUVAE_BACKEND_CPU,
};

/// "auto", "xrt", "sim" or "cpu"; empty for any other value.
inline std::string_view nameOf(Backend backend) noexcept {
  const char *name = npuvae_backend_name(static_cast<npuvae_backend>(backend));
  return name ? name : "";
}

inline Backend parseBackend(const std::string &name) {
  npuvae_backend backend{};
  detail::check(npuvae_backend_from_name(name.c_str(), &backend));
  return static_cast<Backend>(backend);
}

enum class Layout : npuvae_layout {
  ChannelsFirst = NPUVAE_CHANNELS_FIRST,
  ChannelsLast = NPUVAE_CHANNELS_LAST,
};

/// A dense, row-major float tensor, as the ONNX model has it.
struct TensorInfo {
  std::vector<int64_t> shape;
  size_t elementCount = 0;
  Layout layout = Layout::ChannelsFirst;
};

struct OpenOptions {
  Backend backend = Backend::Auto;
  /// Up to 1024. Zero means one per processor.
  int threads = 0;
};

struct DecodeOptions {
  /// Called on the decoding thread with the finished fraction: 0 first, then rising, and 1 once the
  /// picture is written. An exception from it ends the decode and reaches the caller.
  std::function<void(double fraction)> progress{};
  /// A stop request, from any thread, ends the decode with Status::Cancelled.
  std::stop_token stopToken{};
  /// The least time between reports, and so between looks at the token. Zero is every step.
  std::chrono::duration<double> progressInterval{};
};

/// Decodes one latent at a time, on any thread. Separate decoders share nothing.
class Decoder {
public:
  /// Verifies the bundle and loads its weights; its files are not needed afterwards.
  explicit Decoder(const std::filesystem::path &bundle, const OpenOptions &options = {}) {
    npuvae_open_options plain{};
    plain.struct_size = sizeof plain;
    plain.backend = static_cast<npuvae_backend>(options.backend);
    plain.threads = options.threads;
    npuvae_decoder *opened = nullptr;
    detail::check(npuvae_decoder_open(bundle.c_str(), &plain, &opened));
    handle_.reset(opened);
  }

  /// The back end in use; never Auto.
  Backend backend() const noexcept {
    return static_cast<Backend>(npuvae_decoder_backend(handle_.get()));
  }

  /// Why Auto chose the CPU on a machine with an NPU. Empty otherwise.
  std::string fallbackReason() const { return npuvae_decoder_fallback_reason(handle_.get()); }

  TensorInfo input() const { return describe(npuvae_decoder_input(handle_.get())); }
  TensorInfo output() const { return describe(npuvae_decoder_output(handle_.get())); }

  /// The spans hold exactly the input's and the output's elements, and the latent's are finite.
  /// A failure leaves `picture` as it was and the decoder usable.
  void decode(std::span<const float> latent, std::span<float> picture,
              const DecodeOptions &options = {}) {
    Listener listener{options, nullptr};
    npuvae_decode_options plain{};
    plain.struct_size = sizeof plain;
    plain.progress = &Listener::report;
    plain.user_data = &listener;
    plain.progress_interval_seconds = options.progressInterval.count();
    const npuvae_status status = npuvae_decoder_decode(handle_.get(), latent.data(), latent.size(),
                                                       picture.data(), picture.size(), &plain);
    if (listener.thrown)
      std::rethrow_exception(listener.thrown);
    detail::check(status);
  }

private:
  struct Close {
    void operator()(npuvae_decoder *decoder) const noexcept { npuvae_decoder_close(decoder); }
  };

  /// Carries an exception of the caller's around the C API.
  struct Listener {
    const DecodeOptions &options;
    std::exception_ptr thrown;

    static int report(double fraction, void *self) noexcept {
      Listener &listener = *static_cast<Listener *>(self);
      try {
        if (listener.options.progress)
          listener.options.progress(fraction);
      } catch (...) {
        listener.thrown = std::current_exception();
      }
      return listener.thrown || listener.options.stopToken.stop_requested();
    }
  };

  static TensorInfo describe(const npuvae_tensor_info *info) {
    if (!info)
      throw Exception(Status::InvalidArgument, "the decoder has been moved from");
    return {std::vector<int64_t>(info->shape, info->shape + info->rank), info->element_count,
            static_cast<Layout>(info->layout)};
  }

  std::unique_ptr<npuvae_decoder, Close> handle_;
};

} // namespace v1
} // namespace npuvae
