#include "runtime/decoder.h"
#include "runtime/library/progress_reporter.h"
#include "runtime/status_error.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>

using namespace npuvae;
using namespace npuvae::runtime;

static_assert(static_cast<int>(BackendKind::Auto) == NPUVAE_BACKEND_AUTO &&
              static_cast<int>(BackendKind::Xrt) == NPUVAE_BACKEND_XRT &&
              static_cast<int>(BackendKind::Sim) == NPUVAE_BACKEND_SIM &&
              static_cast<int>(BackendKind::Cpu) == NPUVAE_BACKEND_CPU);
static_assert(static_cast<int>(meta::Layout::ChannelsFirst) == NPUVAE_CHANNELS_FIRST &&
              static_cast<int>(meta::Layout::ChannelsLast) == NPUVAE_CHANNELS_LAST &&
              static_cast<int>(meta::Layout::Other) == NPUVAE_OTHER_LAYOUT);
static_assert(static_cast<int>(meta::ElementType::Float32) == NPUVAE_FLOAT32 &&
              static_cast<int>(meta::ElementType::Uint8) == NPUVAE_UINT8);

namespace {

/// The structs' sizes in the first release. They have no padding, and must never end in any: an
/// older caller leaves it unset, and a later field would lie in it.
constexpr size_t kFirstOpenOptionsSize = offsetof(npuvae_open_options, threads) + sizeof(int32_t);
constexpr size_t kFirstDecodeOptionsSize =
    offsetof(npuvae_decode_options, progress_interval_seconds) + sizeof(double);
/// A larger `struct_size` was never set.
constexpr size_t kMaxOptionsSize = 4096;

thread_local const char *lastError = "";

npuvae_status fail(npuvae_status status, const char *message) noexcept {
  thread_local std::string kept;
  try {
    lastError = kept.assign(message).c_str();
  } catch (const std::bad_alloc &) {
    lastError = "out of memory";
  }
  return status;
}

template <typename Work>
npuvae_status statusOf(const Work &work) noexcept {
  try {
    work();
    return NPUVAE_OK;
  } catch (const StatusError &error) {
    return fail(error.status(), error.what());
  } catch (const Cancelled &) {
    return fail(NPUVAE_CANCELLED, "the decode was cancelled");
  } catch (const std::bad_alloc &) {
    return fail(NPUVAE_OUT_OF_MEMORY, "out of memory; try a smaller picture or batch");
  } catch (const std::exception &error) {
    return fail(NPUVAE_UNEXPECTED, error.what());
  } catch (...) {
    return fail(NPUVAE_UNEXPECTED, "an exception of unknown type was thrown");
  }
}

template <typename T>
T *nonNull(T *pointer, std::string_view name) {
  if (!pointer)
    throw StatusError(NPUVAE_INVALID_ARGUMENT, "the {} is a null pointer", name);
  return pointer;
}

/// Reads a struct that the caller's header may have made shorter or longer than ours.
template <typename Options>
Options readOptions(const Options *given, size_t firstSize) {
  Options options{};
  if (!given)
    return options;
  const size_t size = given->struct_size;
  if (size < firstSize || size > kMaxOptionsSize)
    throw StatusError(NPUVAE_INVALID_ARGUMENT,
                      "the options' struct_size is {}; set it to the sizeof of the struct", size);
  const std::span bytes(reinterpret_cast<const char *>(given), size);
  const size_t known = std::min(size, sizeof options);
  if (std::ranges::any_of(bytes.subspan(known), [](char byte) { return byte != 0; }))
    throw StatusError(NPUVAE_INVALID_ARGUMENT,
                      "an option is set that npuvae {} does not know; install a newer release",
                      npuvae_version());
  std::memcpy(&options, given, known);
  return options;
}

DecoderOptions toDecoderOptions(const npuvae_open_options &options) {
  if (!npuvae_backend_name(options.backend))
    throw StatusError(NPUVAE_INVALID_ARGUMENT, "there is no back end number {}", options.backend);
  return {.backend = static_cast<BackendKind>(options.backend), .threads = options.threads};
}

std::vector<npuvae_tensor_info> describe(const std::vector<meta::Port> &ports,
                                         const std::vector<size_t> &passed) {
  std::vector<npuvae_tensor_info> infos;
  for (const size_t index : passed) {
    const meta::Port &port = ports[index];
    infos.push_back({port.shape.data(), port.shape.size(), static_cast<size_t>(port.size()),
                     static_cast<npuvae_layout>(port.layout), port.name.c_str(),
                     static_cast<npuvae_element_type>(port.elementType)});
  }
  return infos;
}

template <typename Named, typename Plain>
std::vector<Named> toNamed(const Plain *buffers, size_t count, std::string_view role) {
  using Floats = std::variant_alternative_t<0, decltype(Named::values)>;
  using Bytes = std::variant_alternative_t<1, decltype(Named::values)>;
  std::vector<Named> named;
  for (size_t index = 0; index < count; ++index) {
    const Plain &buffer = nonNull(buffers, fmt::format("list of {}s", role))[index];
    const char *name = nonNull(buffer.name, fmt::format("name of {} {}", role, index));
    auto *data = nonNull(buffer.data, fmt::format("data of the {} '{}'", role, name));
    if (buffer.element_type == NPUVAE_FLOAT32)
      named.push_back({name, Floats(static_cast<Floats::pointer>(data), buffer.element_count)});
    else if (buffer.element_type == NPUVAE_UINT8)
      named.push_back({name, Bytes(static_cast<Bytes::pointer>(data), buffer.element_count)});
    else
      throw StatusError(NPUVAE_INVALID_ARGUMENT, "there is no element type number {}",
                        buffer.element_type);
  }
  return named;
}

template <typename Decode>
void reportingProgress(const npuvae_decode_options *options, const Decode &decode) {
  const npuvae_decode_options known = readOptions(options, kFirstDecodeOptionsSize);
  if (!(known.progress_interval_seconds >= 0))
    throw StatusError(NPUVAE_INVALID_ARGUMENT,
                      "the progress interval is {} seconds; it must be 0 or more",
                      known.progress_interval_seconds);
  ProgressReporter reporter(known);
  decode([&](double fraction) { reporter.advance(fraction); });
  reporter.finish();
}

/// Unlike a mutex, this also refuses a decode from the progress callback of the same decoder.
class ExclusiveUse {
public:
  explicit ExclusiveUse(std::atomic_flag &inUse) : inUse_(inUse) {
    if (inUse.test_and_set())
      throw StatusError(NPUVAE_BUSY, "the decoder is already decoding; open one for each thread");
  }
  ExclusiveUse(const ExclusiveUse &) = delete;
  ExclusiveUse &operator=(const ExclusiveUse &) = delete;
  ~ExclusiveUse() { inUse_.clear(); }

private:
  std::atomic_flag &inUse_;
};

} // namespace

// NOLINTBEGIN(readability-identifier-naming): these names are C's.

struct npuvae_decoder {
  Decoder decoder;
  std::vector<npuvae_tensor_info> inputs =
      describe(decoder.interface().inputs, decoder.interface().passedInputs());
  std::vector<npuvae_tensor_info> outputs =
      describe(decoder.interface().outputs, decoder.interface().passedOutputs());
  std::atomic_flag inUse{};
  pid_t process = getpid();

  ExclusiveUse claim() {
    if (process != getpid())
      throw StatusError(NPUVAE_INVALID_ARGUMENT,
                        "the decoder was opened before a fork; open another in this process");
    return ExclusiveUse(inUse);
  }
};

const char *npuvae_version() {
  return NPUVAE_VERSION;
}

const char *npuvae_last_error() {
  return lastError;
}

const char *npuvae_backend_name(npuvae_backend backend) {
  if (backend < NPUVAE_BACKEND_AUTO || backend > NPUVAE_BACKEND_CPU)
    return nullptr;
  return nameOf(static_cast<BackendKind>(backend)).data();
}

npuvae_status npuvae_backend_from_name(const char *name, npuvae_backend *backend) {
  return statusOf([&] {
    *nonNull(backend, "place for the back end") =
        static_cast<npuvae_backend>(parseBackendKind(nonNull(name, "back end's name")));
  });
}

npuvae_status npuvae_decoder_open(const char *bundle_path, const npuvae_open_options *options,
                                  npuvae_decoder **decoder) {
  return statusOf([&] {
    *nonNull(decoder, "place for the decoder") = nullptr;
    const DecoderOptions known = toDecoderOptions(readOptions(options, kFirstOpenOptionsSize));
    *decoder = new npuvae_decoder{Decoder(nonNull(bundle_path, "bundle's path"), known)};
  });
}

void npuvae_decoder_close(npuvae_decoder *decoder) {
  // After a fork its threads are gone, and joining them would never end.
  if (decoder && decoder->process == getpid())
    delete decoder;
}

npuvae_backend npuvae_decoder_backend(const npuvae_decoder *decoder) {
  return static_cast<npuvae_backend>(decoder ? decoder->decoder.backend() : BackendKind::Auto);
}

const char *npuvae_decoder_fallback_reason(const npuvae_decoder *decoder) {
  return decoder ? decoder->decoder.fallbackReason().c_str() : "";
}

size_t npuvae_decoder_input_count(const npuvae_decoder *decoder) {
  return decoder ? decoder->inputs.size() : 0;
}

size_t npuvae_decoder_output_count(const npuvae_decoder *decoder) {
  return decoder ? decoder->outputs.size() : 0;
}

const npuvae_tensor_info *npuvae_decoder_input_at(const npuvae_decoder *decoder, size_t index) {
  return index < npuvae_decoder_input_count(decoder) ? &decoder->inputs[index] : nullptr;
}

const npuvae_tensor_info *npuvae_decoder_output_at(const npuvae_decoder *decoder, size_t index) {
  return index < npuvae_decoder_output_count(decoder) ? &decoder->outputs[index] : nullptr;
}

const npuvae_tensor_info *npuvae_decoder_input(const npuvae_decoder *decoder) {
  return npuvae_decoder_input_at(decoder, 0);
}

const npuvae_tensor_info *npuvae_decoder_output(const npuvae_decoder *decoder) {
  return npuvae_decoder_output_at(decoder, 0);
}

npuvae_status npuvae_decoder_decode(npuvae_decoder *decoder, const float *latent,
                                    size_t latent_count, float *picture, size_t picture_count,
                                    const npuvae_decode_options *options) {
  return statusOf([&] {
    const ExclusiveUse use = nonNull(decoder, "decoder")->claim();
    const std::span input(nonNull(latent, "latent"), latent_count);
    const std::span output(nonNull(picture, "picture"), picture_count);
    reportingProgress(options, [&](const Progress &progress) {
      decoder->decoder.decode(input, output, progress);
    });
  });
}

npuvae_status npuvae_decoder_decode_named(npuvae_decoder *decoder, const npuvae_input *inputs,
                                          size_t input_count, const npuvae_output *outputs,
                                          size_t output_count,
                                          const npuvae_decode_options *options) {
  return statusOf([&] {
    const ExclusiveUse use = nonNull(decoder, "decoder")->claim();
    const auto in = toNamed<NamedInput>(inputs, input_count, "input");
    const auto out = toNamed<NamedOutput>(outputs, output_count, "output");
    reportingProgress(options, [&](const Progress &progress) {
      decoder->decoder.decodeNamed(in, out, progress);
    });
  });
}

npuvae_status npuvae_decoder_reset_state(npuvae_decoder *decoder) {
  return statusOf([&] {
    const ExclusiveUse use = nonNull(decoder, "decoder")->claim();
    decoder->decoder.resetState();
  });
}

// NOLINTEND(readability-identifier-naming)
