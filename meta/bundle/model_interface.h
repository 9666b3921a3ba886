// The tensors that a decoder's user sees: the model's own, where the op list's are channels last.
#pragma once

#include "meta/bundle/host_steps.h"
#include "ops/op_list.h"
#include "support/view.h"

#include <string_view>

namespace npuvae::meta {

enum class Layout : uint8_t {
  /// [batch, channels, pixels...]
  ChannelsFirst,
  /// [batch, pixels..., channels], as the op list has it.
  ChannelsLast,
  /// Any other view of the op list's tensor.
  Other,
};

enum class ElementType : uint8_t { Float32, Uint8 };

/// "NCHW", "NHWC" or "other".
std::string_view nameOf(Layout layout);
/// "float32" or "uint8".
std::string_view nameOf(ElementType type);

/// One of the model's inputs or outputs.
struct Port {
  std::string name;
  Shape shape;
  Layout layout = Layout::ChannelsLast;
  /// The port's tensor in the op list has this shape.
  Shape storedShape;
  /// Where each element lies in that tensor, or in its frames laid one after another.
  View view;
  ElementType elementType = ElementType::Float32;
  /// Whether a uint8 output is rounded to nearest even. Otherwise it is truncated.
  bool rounds = false;
  /// The host looks up each stored pixel of such an input.
  std::optional<Codebook> codebook;
  /// Such an input is noise that the model draws. The host makes it, and the caller does not see
  /// it.
  std::optional<uint32_t> noiseSeed;
  /// A video is so many tensors in a row in the op list, each of the stored shape.
  int64_t frames = 1;

  /// The port that shows the op list's tensor with its channels first or last.
  static Port of(std::string name, const Shape &storedShape, Layout layout);
  /// The same from the port's own shape.
  static Port withShape(std::string name, Shape shape, Layout layout);

  int64_t size() const { return elementCount(shape); }

  /// Puts the port's values into the order of the op list's tensor, and looks them up in its
  /// codebook.
  std::vector<float> toStoredOrder(std::span<const float> values) const;

  /// The same, with a list for each frame.
  std::vector<std::vector<float>> toStoredFrames(std::span<const float> values) const;

  /// What the user is given for a value of the op list's output. As uint8, NaN is 0.
  float delivered(float value) const;

  /// Whether the shapes differ at most in the place of the channels, and in axes of extent 1.
  bool showsStoredImage() const;

  friend bool operator==(const Port &, const Port &) = default;
};

/// An output that becomes an input of the next decode. Both are indices into the interface's lists.
struct State {
  size_t input;
  size_t output;

  friend bool operator==(const State &, const State &) = default;
};

struct ModelInterface {
  /// In the order of the op list's, state included.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<State> state;

  /// For an op list of which nothing else is known: its tensors' names, and float32.
  static ModelInterface of(const ops::OpList &list, Layout layout);

  /// The indices of the ports that the caller passes, which are those that are neither state nor
  /// noise.
  std::vector<size_t> passedInputs() const;
  std::vector<size_t> passedOutputs() const;

  /// One float image or signal in, and one out, and no step for the host.
  bool isSimple() const;

  /// Throws unless the names are those of ports that can be paired.
  void addState(std::string_view input, std::string_view output);

  /// Gives the noise inputs this seed and the ones after it. Throws if there are none.
  void seedNoise(uint32_t seed);

  /// Throws if two inputs or two outputs share a name, or the batch sizes differ.
  void validate() const;

  friend bool operator==(const ModelInterface &, const ModelInterface &) = default;
};

/// The shapes of the op list's tensors, of which a port has one for each frame.
std::vector<Shape> storedShapesOf(const std::vector<Port> &ports);

/// Where a port's frames start among those tensors.
size_t firstTensorOf(const std::vector<Port> &ports, size_t port);

/// The chosen ports' names, quoted, for a message.
std::string listNames(const std::vector<Port> &ports, const std::vector<size_t> &chosen);

} // namespace npuvae::meta
