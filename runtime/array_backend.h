#pragma once

#include "runtime/image_backend.h"

namespace npuvae::runtime {

/// A back end that runs a device program.
///
/// A state's input and output swap places after each decode, so the host never moves it. Every
/// second decode then takes streams in which the two addresses are exchanged. The host copies a
/// state instead if its two places are not laid out alike, or if the runs have bindings.
class ArrayBackend : public ImageBackend {
public:
  /// A stream's state is not checked, since the host would have to read all of it.
  void advanceState() final;

protected:
  /// The stretch of a host buffer that holds one port.
  struct Place {
    overlay::Argument buffer;
    int64_t firstByte;
    int64_t bytes;

    friend auto operator<=>(const Place &, const Place &) = default;
  };

  /// The shapes are [batch, pixels..., channels].
  ArrayBackend(const device::DeviceProgram &program, const std::vector<Shape> &inputShapes,
               const std::vector<Shape> &outputShapes, KeptState state);

  /// These two are for the next decode.
  const std::vector<Place> &inputPlaces() const { return inputPlaces_; }
  const std::vector<Place> &outputPlaces() const { return outputPlaces_; }

  bool isSwapped() const { return isSwapped_; }
  /// What to run while that holds. Empty if it never does.
  std::vector<std::vector<std::byte>> swappedStreamsOf(const device::DeviceProgram &program) const;

private:
  KeptState state_;
  std::vector<Place> inputPlaces_;
  std::vector<Place> outputPlaces_;
  /// These two share the state's pairs out.
  std::vector<meta::State> swapped_;
  std::vector<meta::State> copied_;
  bool isSwapped_ = false;
};

} // namespace npuvae::runtime
