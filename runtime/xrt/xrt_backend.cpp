#include "runtime/xrt/xrt_backend.h"

#include "device/host_access.h"
#include "device/overlay.h"
#include "device/overlay_text.h"
#include "runtime/host_image.h"
#include "support/error.h"

#include <algorithm>
#include <map>
#include <set>

namespace npuvae::runtime {
namespace {

using overlay::Argument;

/// The driver's watchdog ends a stuck run after 2 s. This is for one that is switched off, and
/// leaves time to queue behind other programs.
constexpr unsigned kRunTimeoutMs = 20'000;

/// A decoder with more instructions than this holds only one run's in the driver's heap, which the
/// decoders of a process share.
constexpr int64_t kMostResidentBytes = device::kInstructionHeapBytes / 2;

/// The simulator stops a stray DMA when it happens, but the NPU would carry it out.
void requireSafe(const device::DeviceProgram &program,
                 const std::vector<std::vector<std::byte>> &streams) {
  for (size_t run = 0; run < streams.size(); ++run) {
    try {
      device::requireInsideBuffers(streams[run], device::bufferSizesOf(program, run));
    } catch (const Error &error) {
      throw Error("stream {} is not safe to run: {}; compile the model again", run, error.what());
    }
  }
}

class XrtBackend final : public NpuBackend {
public:
  XrtBackend(const Npu &npu, const device::DeviceProgram &program,
             const std::vector<Shape> &inputShapes, const std::vector<Shape> &outputShapes,
             const KeptState &state)
      : NpuBackend(program, inputShapes, outputShapes, state), plugin_(npu.plugin),
        session_(nullptr, plugin_->close) {
    xrt_plugin::Session *session = nullptr;
    if (const auto failure = plugin_->open(npu.device.number, &session))
      throw Error("XRT cannot open the NPU ({}); `npuvae doctor` checks the driver", failure);
    session_.reset(session);
    const std::vector<unsigned> overlays = addOverlays(kernelSetsOf(program));

    addBuffer(Argument::Input, bufferBytesOf(program.inputs));
    addBuffer(Argument::Output, bufferBytesOf(program.outputs));
    addBuffer(Argument::Scratch, program.scratchBytes);
    addBuffer(Argument::Weights, std::ssize(program.weights), program.weights);
    for (const auto &stream : program.streams) {
      imageBytes_ += std::ssize(stream);
      bytesUpToRunEnd_.push_back(imageBytes_);
    }
    const std::vector<std::vector<std::byte>> swapped = swappedStreamsOf(program);
    requireSafe(program, swapped);
    const bool areResident = imageBytes_ * (swapped.empty() ? 1 : 2) <= kMostResidentBytes;
    for (const auto *streams : {&program.streams, &swapped}) {
      for (size_t number = 0; number < streams->size(); ++number) {
        Run run{overlays[number], (*streams)[number]};
        for (const auto [buffer, firstByte] : program.argumentsOf(number))
          run.arguments.push_back({static_cast<unsigned>(buffer), static_cast<size_t>(firstByte)});
        if (areResident)
          load(run);
        else
          runsToLoad_.push_back(std::move(run));
      }
    }
  }

  std::span<const std::byte> readBack(Argument buffer) override {
    sync(plugin_->syncFromDevice, {buffer, 0, std::ssize(bufferOf(buffer))});
    return bufferOf(buffer);
  }

private:
  struct Run {
    unsigned overlay;
    std::vector<std::byte> stream;
    std::vector<xrt_plugin::Binding> arguments;
  };

  void *inputBuffer(size_t port) override {
    void *first = fetch(inputPlaces()[port]);
    writtenByHost_.insert(inputPlaces()[port]);
    return first;
  }

  void *outputBuffer(size_t port) override { return fetch(outputPlaces()[port]); }

  /// A sync takes time for every byte, so state that the host leaves alone gets none.
  void *fetch(const Place &place) {
    if (writtenByNpu_.contains(place))
      sync(plugin_->syncFromDevice, place);
    writtenByNpu_.erase(place);
    return &bufferOf(place.buffer)[place.firstByte];
  }

  void run(const Progress &progress) override {
    for (const Place &place : writtenByHost_)
      sync(plugin_->syncToDevice, place);
    writtenByHost_.clear();
    writtenByNpu_.insert(outputPlaces().begin(), outputPlaces().end());
    const unsigned firstRun = isSwapped() ? bytesUpToRunEnd_.size() : 0;
    for (unsigned run = 0; run < bytesUpToRunEnd_.size(); ++run) {
      if (const auto failure =
              plugin_->run(session_.get(), streamFor(firstRun + run), kRunTimeoutMs))
        throw Error("NPU run {} of {} failed: {}; see the kernel log (dmesg) and `npuvae doctor "
                    "--self-test`",
                    run + 1, bytesUpToRunEnd_.size(), failure);
      // Short of 1 even after the last run, so that a decode of one run can be cancelled.
      progress(static_cast<double>(bytesUpToRunEnd_[run]) / static_cast<double>(imageBytes_ + 1));
    }
  }

  void load(const Run &run) {
    if (const auto failure =
            plugin_->addStream(session_.get(), run.overlay, run.stream.data(), run.stream.size(),
                               run.arguments.data(), run.arguments.size()))
      throw Error("XRT cannot allocate {} bytes of instructions ({}); the decoders of a process "
                  "share a heap of {} MiB, so close some",
                  run.stream.size(), failure, device::kInstructionHeapBytes >> 20);
  }

  /// The plug-in's number for the run's stream, which is loaded if it is not resident.
  unsigned streamFor(unsigned run) {
    if (runsToLoad_.empty())
      return run;
    plugin_->dropStreams(session_.get());
    load(runsToLoad_[run]);
    return 0;
  }

  /// Adds the overlay of each set once, and gives each run's number for it.
  std::vector<unsigned> addOverlays(const std::vector<core::KernelSet> &sets) {
    std::map<core::KernelSet, unsigned> added;
    std::vector<unsigned> numbers;
    for (const core::KernelSet set : sets) {
      const auto [entry, isNew] = added.try_emplace(set, added.size());
      numbers.push_back(entry->second);
      if (!isNew)
        continue;
      plugin_.requireOverlay(set);
      if (const auto failure = plugin_->addOverlay(session_.get(), overlayPath(set).c_str(),
                                                   overlay::kernelName(set).c_str()))
        throw Error("XRT cannot load the overlay on the NPU ({}); other programs may hold all of "
                    "its contexts",
                    failure);
    }
    return numbers;
  }

  /// Called in the order of Argument. What `contents` does not cover is zero.
  void addBuffer(Argument argument, int64_t bytes, std::span<const std::byte> contents = {}) {
    // XRT has no empty buffer.
    const size_t size = std::max(bytes, device::kWordBytes);
    void *mapped = nullptr;
    if (const auto failure = plugin_->addBuffer(session_.get(), size, &mapped)) {
      const auto limit = lockedMemoryLimit();
      throw Error("XRT cannot allocate a buffer of {} bytes ({}); {}", size, failure,
                  limit ? fmt::format("the memlock limit is {} KiB, and `npuvae doctor` says how "
                                      "to raise it",
                                      *limit >> 10)
                        : "free some memory, or use a smaller picture");
    }
    const std::span buffer(static_cast<std::byte *>(mapped), size);
    std::fill(std::ranges::copy(contents, buffer.begin()).out, buffer.end(), std::byte{0});
    // The NPU does not see the CPU's caches. Even a buffer that only the NPU writes needs this,
    // or a dirty line could later be evicted over its results.
    sync(plugin_->syncToDevice, {argument, 0, std::ssize(buffer)});
    buffers_.push_back(buffer);
  }

  std::span<std::byte> bufferOf(Argument argument) const {
    return buffers_[static_cast<size_t>(argument)];
  }

  void sync(xrt_plugin::Sync function, const Place &place) {
    if (const auto failure = function(session_.get(), static_cast<unsigned>(place.buffer),
                                      place.firstByte, place.bytes))
      throw Error("XRT cannot synchronise a buffer with the NPU ({})", failure);
  }

  LoadedPlugin plugin_;

  std::unique_ptr<xrt_plugin::Session, void (*)(xrt_plugin::Session *)> session_;
  std::vector<std::span<std::byte>> buffers_;
  /// These are the places that the other side does not see yet.
  std::set<Place> writtenByHost_;
  std::set<Place> writtenByNpu_;
  /// This is empty if all streams are resident. The swapped ones come second.
  std::vector<Run> runsToLoad_;
  // Instruction bytes stand for work in the progress reports.
  int64_t imageBytes_ = 0;
  std::vector<int64_t> bytesUpToRunEnd_;
};

} // namespace

Npu Npu::find() {
  // Without an NPU, advice to install XRT would mislead.
  if (std::error_code unreadable; !exists(xrtPluginPath(), unreadable) && findPciNpus().empty())
    throw Error("no NPU found");
  const LoadedPlugin plugin;
  return {plugin, plugin.findDevice()};
}

std::unique_ptr<NpuBackend> makeXrtBackend(const Npu &npu, const device::DeviceProgram &program,
                                           const std::vector<Shape> &inputShapes,
                                           const std::vector<Shape> &outputShapes,
                                           const KeptState &state) {
  requireRunnable(program);
  requireSafe(program, program.streams);
  return std::make_unique<XrtBackend>(npu, program, inputShapes, outputShapes, state);
}

} // namespace npuvae::runtime
