#include "runtime/decoder.h"

#include "meta/bundle/bundle.h"
#include "runtime/cpu/cpu_backend.h"
#include "runtime/cpu/tuning.h"
#include "runtime/renewal.h"
#include "runtime/sim/sim_backend.h"
#include "runtime/status_error.h"
#include "runtime/xrt/xrt_backend.h"
#include "support/named_enum.h"

#include <fmt/ranges.h>
#include <malloc.h>

#include <algorithm>
#include <array>

namespace npuvae::runtime {
namespace {

/// Literals, since the C API hands them out as C strings.
constexpr std::array<std::string_view, 4> kBackendNames = {"auto", "xrt", "sim", "cpu"};

std::unique_ptr<ImageBackend> makeBackend(const meta::Bundle &bundle, BackendKind kind,
                                          const DecoderOptions &options) {
  const int threads = options.threads;
  const KeptState state = keptStateOf(bundle.interface(), options.isStream);
  if (kind == BackendKind::Cpu) {
    ops::OpList list = failingAs(NPUVAE_BAD_BUNDLE, [&] { return bundle.loadOpList(); });
    const cpu::ConvChoices choices = cpu::findTunedChoices(list, threads, options.tuning);
    auto backend = makeCpuBackendWithState(std::move(list), threads, choices, state);
    // The weights have been copied twice, and the heap would keep both copies' pages.
    malloc_trim(0);
    return backend;
  }
  const std::vector<Shape> inputs = storedShapesOf(bundle.interface().inputs);
  const std::vector<Shape> outputs = storedShapesOf(bundle.interface().outputs);
  if (kind == BackendKind::Sim)
    return makeSimBackend(loadRunnableProgram(bundle, options.log), inputs, outputs, threads,
                          state);
  const Npu npu = Npu::find();
  return makeXrtBackend(npu, loadRunnableProgram(bundle, options.log), inputs, outputs, state);
}

std::string_view onlyName(std::string_view role, const std::vector<meta::Port> &ports,
                          const std::vector<size_t> &passed) {
  if (passed.size() > 1)
    throw StatusError(NPUVAE_INVALID_ARGUMENT, "the bundle has the {}s {}, so pass them by name",
                      role, meta::listNames(ports, passed));
  return ports[passed.front()].name;
}

} // namespace

std::string_view nameOf(BackendKind kind) {
  return kBackendNames.at(static_cast<size_t>(kind));
}

BackendKind parseBackendKind(std::string_view name) {
  if (const auto kind = findEnumerator<BackendKind>(kBackendNames, name))
    return *kind;
  throw StatusError(NPUVAE_INVALID_ARGUMENT, "there is no back end \"{}\"; choose from {}", name,
                    fmt::join(kBackendNames, ", "));
}

BackendKind firstChoiceFor(BackendKind kind) {
  if (kind != BackendKind::Auto)
    return kind;
  return findPciNpus().empty() ? BackendKind::Cpu : BackendKind::Xrt;
}

struct Decoder::Loaded {
  BackendKind kind;
  std::string fallbackReason;
  meta::VaeConventions conventions;
  std::unique_ptr<ImageBackend> backend;
  std::unique_ptr<PortValues> values;
};

Decoder::Decoder(const std::filesystem::path &bundle, const DecoderOptions &options)
    : loaded_(std::make_unique<Loaded>()) {
  if (options.threads < 0 || options.threads > kMaxThreads)
    throw StatusError(NPUVAE_INVALID_ARGUMENT,
                      "the number of threads is {}; it must be from 0, for all, to {}",
                      options.threads, kMaxThreads);
  const auto opened = failingAs(NPUVAE_BAD_BUNDLE, [&] { return meta::Bundle(bundle); });

  const auto use = [&](BackendKind kind) {
    loaded_->kind = kind;
    loaded_->backend =
        failingAs(NPUVAE_BACKEND_UNAVAILABLE, [&] { return makeBackend(opened, kind, options); });
  };
  if (const BackendKind first = firstChoiceFor(options.backend);
      first == options.backend || first == BackendKind::Cpu) {
    use(first);
  } else {
    try {
      use(BackendKind::Xrt);
    } catch (const StatusError &error) {
      loaded_->fallbackReason = error.what();
      use(BackendKind::Cpu);
    }
  }
  loaded_->conventions = opened.conventions();
  loaded_->values =
      std::make_unique<PortValues>(opened.interface(), options.isStream, *loaded_->backend);
}

Decoder::Decoder(Decoder &&) noexcept = default;
Decoder &Decoder::operator=(Decoder &&) noexcept = default;
Decoder::~Decoder() = default;

BackendKind Decoder::backend() const {
  return loaded_->kind;
}

const std::string &Decoder::fallbackReason() const {
  return loaded_->fallbackReason;
}

const meta::ModelInterface &Decoder::interface() const {
  return loaded_->values->interface();
}

const meta::VaeConventions &Decoder::conventions() const {
  return loaded_->conventions;
}

void Decoder::decodeNamed(std::span<const NamedInput> inputs, std::span<const NamedOutput> outputs,
                          const Progress &progress) {
  loaded_->values->decode(inputs, outputs, progress);
}

void Decoder::decode(std::span<const float> latent, std::span<float> picture,
                     const Progress &progress) {
  const meta::ModelInterface &ports = interface();
  const NamedInput input{onlyName("input", ports.inputs, ports.passedInputs()), latent};
  const NamedOutput output{onlyName("output", ports.outputs, ports.passedOutputs()), picture};
  decodeNamed({&input, 1}, {&output, 1}, progress);
}

void Decoder::resetState() {
  loaded_->values->resetState();
}

void Decoder::requireFiniteState() {
  loaded_->values->requireFiniteState();
}

int64_t Decoder::countNonFinite(size_t output) const {
  return loaded_->values->countNonFinite(output);
}

void Decoder::handStateTo(Decoder &next) {
  loaded_->values->handStateTo(*next.loaded_->values);
}

} // namespace npuvae::runtime
