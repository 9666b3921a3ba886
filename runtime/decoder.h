// The decoder behind the public APIs in runtime/include, which the tools also use directly.
// A failure is a StatusError.
#pragma once

#include "meta/bundle/vae_conventions.h"
#include "meta/tuning/tuning_db.h"
#include "runtime/port_values.h"
#include "support/error.h"
#include "support/progress.h"

#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

namespace npuvae::runtime {

enum class BackendKind : uint8_t {
  /// The NPU where there is one, or else the CPU.
  Auto,
  Xrt,
  Sim,
  Cpu,
};

/// "auto", "xrt", "sim" or "cpu".
std::string_view nameOf(BackendKind kind);
BackendKind parseBackendKind(std::string_view name);

/// What a decoder tries first: Auto is Xrt on a machine with an NPU, and Cpu on any other.
BackendKind firstChoiceFor(BackendKind kind);

constexpr int kMaxThreads = 1024;

struct DecoderOptions {
  /// Any but Auto is used as asked, or is an error.
  BackendKind backend = BackendKind::Auto;
  /// Zero means one per processor.
  int threads = 0;
  /// For the cpu back end; needed only while the decoder opens.
  const meta::TuningDb *tuning = nullptr;
  /// Told when a bundle for another overlay is renewed.
  std::function<void(std::string_view message)> log;
  /// In a stream, a decode that fails or is cancelled loses the state, and later ones are refused
  /// until there is a new one. The cpu back end then holds each state once, and not twice.
  /// On the array, a stream's state is not checked for NaN, which then shows in later outputs.
  bool isStream = false;
};

/// One decoder serves one call at a time; separate decoders are independent.
class Decoder {
public:
  /// Verifies the bundle and loads its weights.
  explicit Decoder(const std::filesystem::path &bundle, const DecoderOptions &options = {});
  Decoder(Decoder &&) noexcept;
  Decoder &operator=(Decoder &&) noexcept;
  ~Decoder();

  /// Never Auto.
  BackendKind backend() const;
  /// Why Auto chose the CPU on a machine with an NPU. Empty otherwise.
  const std::string &fallbackReason() const;

  const meta::ModelInterface &interface() const;
  const meta::VaeConventions &conventions() const;

  /// Takes each input that is not state, all finite, and writes the outputs that it is given.
  /// An exception from `progress` abandons the decode, and leaves the decoder usable, and its
  /// state too unless it is a stream's. An output that is not asked for costs no copy.
  void decodeNamed(std::span<const NamedInput> inputs, std::span<const NamedOutput> outputs,
                   const Progress &progress = {});

  /// The same for a model with one float input and one float output besides its state.
  void decode(std::span<const float> latent, std::span<float> picture,
              const Progress &progress = {});

  /// Makes the state zeros, as it is after opening. A stream gives back all memory but its
  /// weights'.
  void resetState();

  /// Throws unless the state is finite. That is a pass over it, which only a stream can need.
  void requireFiniteState();

  /// The NaNs and infinities in an output that the latest decode was asked for. Of a uint8 output,
  /// which shows neither, it counts the NaNs that became 0.
  int64_t countNonFinite(size_t output) const;

  /// Lets `next` go on from this decoder's latest decode, on any back end. Each state of `next`
  /// takes the value of the output here that has the name of its own output, whether or not that is
  /// state here, or zeros if there is none. This decoder is reset, and gives back its memory as it
  /// goes, so the two never hold the state twice. If a value is not finite, both are reset.
  void handStateTo(Decoder &next);

private:
  struct Loaded;
  std::unique_ptr<Loaded> loaded_;
};

} // namespace npuvae::runtime
