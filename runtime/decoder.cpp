#include "runtime/decoder.h"

#include "meta/bundle/bundle.h"
#include "runtime/cpu/cpu_backend.h"
#include "runtime/cpu/tuning.h"
#include "runtime/renewal.h"
#include "runtime/sim/sim_backend.h"
#include "runtime/status_error.h"
#include "runtime/xrt/xrt_backend.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace npuvae::runtime {
namespace {

constexpr int kMaxThreads = 1024;
/// Literals, since the C API hands them out as C strings.
constexpr std::array<std::string_view, 4> kBackendNames = {"auto", "xrt", "sim", "cpu"};

std::unique_ptr<Backend> makeBackend(const meta::Bundle &bundle, BackendKind kind,
                                     const DecoderOptions &options) {
  const int threads = options.threads;
  if (kind == BackendKind::Cpu) {
    const ops::OpList list = failingAs(NPUVAE_BAD_BUNDLE, [&] { return bundle.loadOpList(); });
    return makeTunedCpuBackend(list, threads, cpu::findTunedChoices(list, threads, options.tuning));
  }
  const Shape input = bundle.interface().input.channelsLastShape();
  const Shape output = bundle.interface().output.channelsLastShape();
  if (kind == BackendKind::Sim)
    return makeSimBackend(loadRunnableProgram(bundle, options.log), input, output, threads);
  const Npu npu = Npu::find();
  return makeXrtBackend(npu, loadRunnableProgram(bundle, options.log), input, output);
}

void requireSize(std::string_view role, size_t size, const meta::Port &port) {
  if (size != elementCount(port.shape))
    throw StatusError(NPUVAE_INVALID_ARGUMENT, "the {} has {} values, but its shape {} needs {}",
                      role, size, fmt::join(port.shape, "x"), elementCount(port.shape));
}

} // namespace

std::string_view nameOf(BackendKind kind) {
  return kBackendNames.at(static_cast<size_t>(kind));
}

BackendKind parseBackendKind(std::string_view name) {
  const auto *found = std::ranges::find(kBackendNames, name);
  if (found == kBackendNames.end())
    throw StatusError(NPUVAE_INVALID_ARGUMENT, "there is no back end \"{}\"; choose from {}", name,
                      fmt::join(kBackendNames, ", "));
  return static_cast<BackendKind>(found - kBackendNames.begin());
}

struct Decoder::State {
  meta::ModelInterface interface;
  BackendKind kind;
  std::string fallbackReason;
  std::unique_ptr<Backend> backend;
  std::vector<Bf16> input;
  std::vector<Bf16> output;
};

Decoder::Decoder(const std::filesystem::path &bundle, const DecoderOptions &options)
    : state_(std::make_unique<State>()) {
  if (options.threads < 0 || options.threads > kMaxThreads)
    throw StatusError(NPUVAE_INVALID_ARGUMENT,
                      "the number of threads is {}; it must be from 0, for all, to {}",
                      options.threads, kMaxThreads);
  const auto opened = failingAs(NPUVAE_BAD_BUNDLE, [&] { return meta::Bundle(bundle); });
  state_->interface = opened.interface();
  const auto use = [&](BackendKind kind) {
    state_->kind = kind;
    state_->backend =
        failingAs(NPUVAE_BACKEND_UNAVAILABLE, [&] { return makeBackend(opened, kind, options); });
  };
  if (options.backend != BackendKind::Auto) {
    use(options.backend);
  } else if (findPciNpus().empty()) {
    use(BackendKind::Cpu);
  } else {
    try {
      use(BackendKind::Xrt);
    } catch (const StatusError &error) {
      state_->fallbackReason = error.what();
      use(BackendKind::Cpu);
    }
  }
  state_->input.resize(elementCount(input().shape) * state_->backend->inputParts());
  state_->output.resize(elementCount(output().shape));
}

Decoder::Decoder(Decoder &&) noexcept = default;
Decoder &Decoder::operator=(Decoder &&) noexcept = default;
Decoder::~Decoder() = default;

BackendKind Decoder::backend() const {
  return state_->kind;
}

const std::string &Decoder::fallbackReason() const {
  return state_->fallbackReason;
}

const meta::Port &Decoder::input() const {
  return state_->interface.input;
}

const meta::Port &Decoder::output() const {
  return state_->interface.output;
}

void Decoder::decode(std::span<const float> latent, std::span<float> picture,
                     const Progress &progress) {
  requireSize("latent", latent.size(), input());
  requireSize("picture", picture.size(), output());
  input().forEachElement([&](int64_t index, int64_t channelsLastIndex) {
    const Bf16 value = state_->input[channelsLastIndex] = Bf16::from(latent[index]);
    if (state_->input.size() > latent.size())
      state_->input[latent.size() + channelsLastIndex] = lowPartOf(latent[index]);
    if (!std::isfinite(value.toFloat()))
      throw StatusError(NPUVAE_INVALID_ARGUMENT,
                        "value {} of the latent is {}; a latent must be finite in bfloat16", index,
                        latent[index]);
  });
  if (progress)
    progress(0);
  failingAs(NPUVAE_BACKEND_FAILED,
            [&] { state_->backend->decode(state_->input, state_->output, progress); });
  output().forEachElement([&](int64_t index, int64_t channelsLastIndex) {
    picture[index] = state_->output[channelsLastIndex].toFloat();
  });
}

} // namespace npuvae::runtime
