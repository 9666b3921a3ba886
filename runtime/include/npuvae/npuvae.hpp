// npuvae's C++20 API: Vae takes a model at any size, and Decoder a compiled bundle.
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
#include <variant>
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
  CompileFailed = NPUVAE_COMPILE_FAILED,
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
  Other = NPUVAE_OTHER_LAYOUT,
};

enum class ElementType : npuvae_element_type {
  Float32 = NPUVAE_FLOAT32,
  Uint8 = NPUVAE_UINT8,
};

/// A dense, row-major tensor, as the ONNX model has it.
struct TensorInfo {
  std::vector<int64_t> shape;
  size_t elementCount = 0;
  Layout layout = Layout::ChannelsFirst;
};

struct PortInfo : TensorInfo {
  std::string name;
  ElementType elementType = ElementType::Float32;
};

/// Your values for the input or output of this name.
struct Input {
  std::string name;
  std::variant<std::span<const float>, std::span<const uint8_t>> values;
};

struct Output {
  std::string name;
  std::variant<std::span<float>, std::span<uint8_t>> values;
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

namespace detail {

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

template <typename Decode>
void listen(const DecodeOptions &options, const Decode &call) {
  Listener listener{options, nullptr};
  npuvae_decode_options plain{};
  plain.struct_size = sizeof plain;
  plain.progress = &Listener::report;
  plain.user_data = &listener;
  plain.progress_interval_seconds = options.progressInterval.count();
  const npuvae_status status = call(&plain);
  if (listener.thrown)
    std::rethrow_exception(listener.thrown);
  check(status);
}

} // namespace detail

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

  /// The inputs and outputs that you pass, in the model's order. State is not among them.
  std::vector<PortInfo> inputs() const { return describeAll(npuvae_decoder_input_at); }
  std::vector<PortInfo> outputs() const { return describeAll(npuvae_decoder_output_at); }

  /// The first of each.
  TensorInfo input() const { return describe(npuvae_decoder_input(handle_.get())); }
  TensorInfo output() const { return describe(npuvae_decoder_output(handle_.get())); }

  /// For a decoder with one float input and one float output.
  /// The spans hold exactly the input's and the output's elements, and the latent's are finite.
  /// A failure leaves `picture` as it was and the decoder usable.
  void decode(std::span<const float> latent, std::span<float> picture,
              const DecodeOptions &options = {}) {
    detail::listen(options, [&](const npuvae_decode_options *plain) {
      return npuvae_decoder_decode(handle_.get(), latent.data(), latent.size(), picture.data(),
                                   picture.size(), plain);
    });
  }

  /// For any decoder. Takes every input once and writes the outputs that you list, both in any
  /// order. A failure leaves the outputs and the state as they were.
  void decodeNamed(const std::vector<Input> &inputs, const std::vector<Output> &outputs,
                   const DecodeOptions &options = {}) {
    const auto in = toPlain<npuvae_input>(inputs);
    const auto out = toPlain<npuvae_output>(outputs);
    detail::listen(options, [&](const npuvae_decode_options *plain) {
      return npuvae_decoder_decode_named(handle_.get(), in.data(), in.size(), out.data(),
                                         out.size(), plain);
    });
  }

  /// Makes the state zeros, as it is after opening.
  void resetState() { detail::check(npuvae_decoder_reset_state(handle_.get())); }

  /// The NaNs and infinities in the latest decode's outputs, with those that uint8 shows as 0.
  size_t countNonFinite() {
    size_t count = 0;
    detail::check(npuvae_decoder_count_non_finite(handle_.get(), &count));
    return count;
  }

private:
  struct Close {
    void operator()(npuvae_decoder *decoder) const noexcept { npuvae_decoder_close(decoder); }
  };

  template <typename Plain, typename Named>
  static std::vector<Plain> toPlain(const std::vector<Named> &buffers) {
    std::vector<Plain> plain;
    plain.reserve(buffers.size());
    for (const Named &buffer : buffers) {
      const npuvae_element_type type = buffer.values.index() == 0 ? NPUVAE_FLOAT32 : NPUVAE_UINT8;
      std::visit(
          [&](auto values) {
            plain.push_back({buffer.name.c_str(), values.data(), values.size(), type});
          },
          buffer.values);
    }
    return plain;
  }

  std::vector<PortInfo> describeAll(decltype(npuvae_decoder_input_at) &portAt) const {
    std::vector<PortInfo> ports;
    while (const npuvae_tensor_info *info = portAt(handle_.get(), ports.size()))
      ports.push_back({describe(info), info->name, static_cast<ElementType>(info->element_type)});
    return ports;
  }

  static TensorInfo describe(const npuvae_tensor_info *info) {
    if (!info)
      throw Exception(Status::InvalidArgument, "the decoder has been moved from");
    return {std::vector<int64_t>(info->shape, info->shape + info->rank), info->element_count,
            static_cast<Layout>(info->layout)};
  }

  std::unique_ptr<npuvae_decoder, Close> handle_;
};

enum class LatentForm : npuvae_latent_form {
  /// What the VAE's own decode takes. From an encoder, the mean.
  Own = NPUVAE_LATENT_OWN,
  /// What the diffusion model works on.
  Scaled = NPUVAE_LATENT_SCALED,
  /// Only from an encoder: the own means, and then the logarithms of their variances.
  Distribution = NPUVAE_LATENT_DISTRIBUTION,
};

/// Dense, row-major floats.
struct Array {
  std::vector<int64_t> shape;
  std::vector<float> values;
};

/// npuvae.h says what each of these means. An empty string is the default.
struct VaeOpenOptions {
  Backend backend = Backend::Auto;
  int threads = 0;
  std::string family{};
  std::string precision{};
  std::string identity{};
  double latentScale = 0;
  double latentShift = 0;
  double timestep = 0;
};

/// A checkpoint, an ONNX file or a bundle. Each size is compiled into the user's cache when it is
/// first met. It serves one call at a time.
class Vae {
public:
  /// The model is read when it is used, so its files must stay.
  explicit Vae(const std::filesystem::path &model, const VaeOpenOptions &options = {}) {
    npuvae_vae_options plain{};
    plain.struct_size = sizeof plain;
    plain.backend = static_cast<npuvae_backend>(options.backend);
    plain.threads = options.threads;
    plain.family = options.family.c_str();
    plain.precision = options.precision.c_str();
    plain.identity = options.identity.c_str();
    plain.latent_scale = options.latentScale;
    plain.latent_shift = options.latentShift;
    plain.timestep = options.timestep;
    npuvae_vae *opened = nullptr;
    detail::check(npuvae_vae_open(model.c_str(), &plain, &opened));
    handle_.reset(opened);
  }

  /// The input is [batch, channels, height, width], one image without the first axis, or clips as
  /// [batch, channels, frames, height, width].
  Array decode(const Array &latent, LatentForm form = LatentForm::Own,
               const DecodeOptions &options = {}) {
    return call(npuvae_vae_decode, latent, form, options);
  }

  Array encode(const Array &picture, LatentForm form = LatentForm::Own,
               const DecodeOptions &options = {}) {
    return call(npuvae_vae_encode, picture, form, options);
  }

  /// Decodes a clip, and hands over its frames as they finish, in the clip's shape but for their
  /// number. An exception from `receive` ends the decode and reaches the caller.
  void decodeFrames(const Array &latent, const std::function<void(Array frames)> &receive,
                    LatentForm form = LatentForm::Own, const DecodeOptions &options = {}) {
    const npuvae_array given = viewOf(latent);
    Receiver receiver{receive, nullptr};
    detail::listen(options, [&](const npuvae_decode_options *plain) {
      const npuvae_status status =
          npuvae_vae_decode_frames(handle_.get(), &given, static_cast<npuvae_latent_form>(form),
                                   plain, &Receiver::take, &receiver);
      if (receiver.thrown)
        std::rethrow_exception(receiver.thrown);
      return status;
    });
  }

  /// These three are of the latest decode or encode. The warnings are one on each line.
  Backend backend() const noexcept {
    return static_cast<Backend>(npuvae_vae_backend(handle_.get()));
  }
  std::string fallbackReason() const { return npuvae_vae_fallback_reason(handle_.get()); }
  std::string warnings() const { return npuvae_vae_warnings(handle_.get()); }

private:
  struct Close {
    void operator()(npuvae_vae *vae) const noexcept { npuvae_vae_close(vae); }
  };

  /// Carries an exception of the caller's around the C API.
  struct Receiver {
    const std::function<void(Array)> &receive;
    std::exception_ptr thrown;

    static int take(const npuvae_array *frames, void *self) noexcept {
      Receiver &receiver = *static_cast<Receiver *>(self);
      try {
        receiver.receive(copyOf(*frames));
      } catch (...) {
        receiver.thrown = std::current_exception();
      }
      return receiver.thrown ? 1 : 0;
    }
  };

  static double countOf(const std::vector<int64_t> &shape) {
    double count = 1;
    for (const int64_t extent : shape)
      count *= static_cast<double>(extent);
    return count;
  }

  static npuvae_array viewOf(const Array &array) {
    if (countOf(array.shape) != static_cast<double>(array.values.size()))
      throw Exception(Status::InvalidArgument, "the array's values do not fill its shape");
    return {array.values.data(), array.shape.data(), array.shape.size()};
  }

  static Array copyOf(const npuvae_array &view) {
    Array array{std::vector<int64_t>(view.shape, view.shape + view.rank), {}};
    array.values.assign(view.data, view.data + static_cast<size_t>(countOf(array.shape)));
    return array;
  }

  Array call(decltype(npuvae_vae_decode) &work, const Array &input, LatentForm form,
             const DecodeOptions &options) {
    const npuvae_array given = viewOf(input);
    npuvae_array made{};
    detail::listen(options, [&](const npuvae_decode_options *plain) {
      return work(handle_.get(), &given, static_cast<npuvae_latent_form>(form), plain, &made);
    });
    return copyOf(made);
  }

  std::unique_ptr<npuvae_vae, Close> handle_;
};

} // namespace v1
} // namespace npuvae
