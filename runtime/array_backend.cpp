#include "runtime/array_backend.h"

#include "device/transaction.h"
#include "runtime/host_image.h"

#include <map>

namespace npuvae::runtime {
namespace {

using device::HostLayout;

/// A port starts where the one before it ends.
int64_t startOf(const HostLayout &port, const std::vector<HostLayout> &all) {
  int64_t start = 0;
  for (const HostLayout &other : all)
    if (other.bufferBytes <= port.firstByte)
      start = std::max(start, other.bufferBytes);
  return start;
}

std::vector<ImageLayout> layoutsInOwnPlaces(const std::vector<HostLayout> &all,
                                            const std::vector<Shape> &shapes) {
  std::vector<ImageLayout> layouts = imageLayoutsOf(all, shapes);
  for (ImageLayout &layout : layouts) {
    const int64_t start = startOf(layout.host, all);
    layout.host.firstByte -= start;
    layout.host.bufferBytes -= start;
  }
  return layouts;
}

} // namespace

ArrayBackend::ArrayBackend(const device::DeviceProgram &program,
                           const std::vector<Shape> &inputShapes,
                           const std::vector<Shape> &outputShapes, KeptState state)
    : ImageBackend(inputShapes.front().front(), layoutsInOwnPlaces(program.inputs, inputShapes),
                   layoutsInOwnPlaces(program.outputs, outputShapes)),
      state_(std::move(state)) {
  const auto placesOf = [](overlay::Argument buffer, const std::vector<HostLayout> &all) {
    std::vector<Place> places(all.size());
    std::ranges::transform(all, places.begin(), [&](const HostLayout &port) {
      const int64_t start = startOf(port, all);
      return Place{buffer, start, port.bufferBytes - start};
    });
    return places;
  };
  inputPlaces_ = placesOf(overlay::Argument::Input, program.inputs);
  outputPlaces_ = placesOf(overlay::Argument::Output, program.outputs);
  for (const meta::State &pair : state_.pairs) {
    const bool isAlike = inputLayout(pair.input).host == outputLayout(pair.output).host;
    (isAlike && program.bindings.empty() ? swapped_ : copied_).push_back(pair);
  }
}

void ArrayBackend::advanceState() {
  for (const meta::State &pair : state_.pairs)
    if (!state_.isStream && !isFinite(output(pair.output)))
      throw NonFiniteState{pair.output};
  for (const meta::State &pair : copied_)
    copyImage(output(pair.output).buffer, outputLayout(pair.output), input(pair.input));
  for (const meta::State &pair : swapped_)
    std::swap(inputPlaces_[pair.input], outputPlaces_[pair.output]);
  isSwapped_ = !swapped_.empty() && !isSwapped_;
}

std::vector<std::vector<std::byte>>
ArrayBackend::swappedStreamsOf(const device::DeviceProgram &program) const {
  if (swapped_.empty())
    return {};
  std::map<Place, Place> partners;
  for (const auto [input, output] : swapped_) {
    partners[inputPlaces_[input]] = outputPlaces_[output];
    partners[outputPlaces_[output]] = inputPlaces_[input];
  }
  // Without bindings, an argument's number is that of its buffer.
  const auto redirect = [&](device::PatchAddress &patch) {
    for (const auto &[from, to] : partners)
      if (const int64_t offset = patch.byteOffset - from.firstByte;
          patch.argument == static_cast<uint32_t>(from.buffer) && offset >= 0 &&
          offset < from.bytes) {
        patch.argument = static_cast<uint32_t>(to.buffer);
        patch.byteOffset = to.firstByte + offset;
        return;
      }
  };
  std::vector<std::vector<std::byte>> streams;
  for (const std::vector<std::byte> &stream : program.streams) {
    device::TransactionWriter writer;
    for (device::TransactionReader reader(stream); !reader.atEnd();) {
      device::Instruction instruction = reader.next();
      if (auto *patch = std::get_if<device::PatchAddress>(&instruction))
        redirect(*patch);
      writer.append(instruction);
    }
    streams.push_back(writer.finish());
  }
  return streams;
}

} // namespace npuvae::runtime
