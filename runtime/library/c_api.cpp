#include "runtime/library/c_calls.h"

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

} // namespace

// NOLINTBEGIN(readability-identifier-naming): these names are C's.

struct npuvae_decoder : ProcessBound {
  Decoder decoder;
  std::vector<npuvae_tensor_info> inputs =
      describe(decoder.interface().inputs, decoder.interface().passedInputs());
  std::vector<npuvae_tensor_info> outputs =
      describe(decoder.interface().outputs, decoder.interface().passedOutputs());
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
    const npuvae_open_options given = readOptions(options, kFirstOpenOptionsSize);
    const DecoderOptions known = toDecoderOptions(given.backend, given.threads);
    *decoder = new npuvae_decoder{{}, Decoder(nonNull(bundle_path, "bundle's path"), known)};
  });
}

void npuvae_decoder_close(npuvae_decoder *decoder) {
  if (decoder && decoder->isInThisProcess())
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

npuvae_status npuvae_decoder_count_non_finite(npuvae_decoder *decoder, size_t *count) {
  return statusOf([&] {
    const ExclusiveUse use = nonNull(decoder, "decoder")->claim();
    *nonNull(count, "count") = 0;
    for (const size_t output : decoder->decoder.interface().passedOutputs())
      *count += decoder->decoder.countNonFinite(output);
  });
}

// NOLINTEND(readability-identifier-naming)
