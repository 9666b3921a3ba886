#include "compiler/import/checkpoint/architecture.h"

namespace npuvae::importer {
namespace {

/// Each part is one list of layers, in which activations and upsamplings have numbers too.
class TinyAutoencoder final : public PictureArchitecture {
public:
  TinyAutoencoder(const VaeTensors &tensors, const VaeConfig &config, bool isDecoder)
      : tensors_(tensors), config_(config), isDecoder_(isDecoder),
        blocks_(isDecoder
                    ? config.find("num_decoder_blocks", countsAt).value_or(Shape{3, 3, 3, 1})
                    : config.find("num_encoder_blocks", countsAt).value_or(Shape{1, 3, 3, 3})) {
    config.requireOneOf("act_fn", {"relu"});
    config.requireOneOf("upsample_fn", {"nearest"});
    config.requireOneOf("upsampling_scaling_factor", {2});
    if (tensors.hasModule("decoder.layers") || tensors.hasModule("encoder.layers"))
      list_ = isDecoder ? "decoder.layers." : "encoder.layers.";
    else if (tensors.hasModule("1.conv") == isDecoder)
      throw Error("it holds TAESD's {} alone; give the other file",
                  isDecoder ? "encoder" : "decoder");
    // The author's own files hold one part each, and count the decoder's clamp as a layer.
    firstIndex_ = list_.empty() && isDecoder ? 1 : 0;
  }

  int64_t inputChannels() const override {
    return tensors_.shapeOf(layerName(firstIndex_) + ".weight", 4)[1];
  }

  int64_t latentChannels() const override {
    const std::string last = layerName(tensors_.lengthOf(list_) - 1);
    return isDecoder_ ? inputChannels() : tensors_.shapeOf(last + ".weight", 4)[0];
  }

  int64_t levels() const override { return std::ssize(blocks_); }

  Tensor build(LayerBuilder &layers, const Tensor &input) const override {
    return isDecoder_ ? decode(layers, input) : encode(layers, input);
  }

  std::vector<std::string> otherModules() const override {
    return {isDecoder_ ? "encoder" : "decoder"};
  }

  /// It is trained on scaled latents. Only FLUX.2's has norms, and that pipeline packs patches.
  std::optional<meta::LatentScaling> fixedScaling() const override {
    const bool hasNorms = llvm::any_of(
        tensors_.all(), [](const auto &entry) { return entry.first.ends_with(".pool.1.weight"); });
    return meta::LatentScaling{"taesd",
                               {config_.find("scaling_factor", numberAt).value_or(1)},
                               {config_.find("shift_factor", numberAt).value_or(0)},
                               hasNorms ? 2 : 1};
  }

private:
  static constexpr float kLatentMagnitude = 3;

  std::string layerName(int64_t index) const { return list_ + std::to_string(index); }

  static Tensor relu(LayerBuilder &layers, const std::string &name, const Tensor &image) {
    return layers.pointwise(name, image, ops::PointwiseKind::Relu);
  }

  Tensor block(LayerBuilder &layers, const std::string &name, Tensor input) const {
    if (tensors_.hasModule(name + ".pool")) {
      constexpr ConvForm kProjection = {.side = 1, .hasBias = false};
      Tensor wide = layers.conv(name + ".pool.0", input, kProjection);
      wide = relu(layers, name + ".pool.2", layers.groupNorm(name + ".pool.1", wide, 4, 1e-5F));
      input =
          layers.add(name + ".pool.add", input, layers.conv(name + ".pool.3", wide, kProjection));
    }
    Tensor image = relu(layers, name + ".conv.1", layers.conv(name + ".conv.0", input));
    image = relu(layers, name + ".conv.3", layers.conv(name + ".conv.2", image));
    image = layers.add(name + ".add", layers.conv(name + ".conv.4", image), input);
    return relu(layers, name + ".fuse", image);
  }

  Tensor decode(LayerBuilder &layers, const Tensor &latent) const {
    Tensor image = layers.affine("clamp.shrink", latent, 1 / kLatentMagnitude, 0);
    image = layers.pointwise("clamp.tanh", image, ops::PointwiseKind::Tanh);
    image = layers.affine("clamp.grow", image, kLatentMagnitude, 0);
    int64_t index = firstIndex_;
    image = layers.conv(layerName(index++), image);
    image = relu(layers, layerName(index++), image);
    for (int64_t level = 0; level < levels(); ++level) {
      for (int64_t count = 0; count < blocks_[level]; ++count)
        image = block(layers, layerName(index++), image);
      const bool isLast = level + 1 == levels();
      if (!isLast)
        image = layers.upsample(layerName(index++), image);
      image = layers.conv(layerName(index++), image, {.hasBias = isLast});
    }
    return layers.affine("range", image, 2, -1);
  }

  Tensor encode(LayerBuilder &layers, const Tensor &picture) const {
    Tensor image = layers.affine("range", picture, 0.5F, 0.5F);
    int64_t index = firstIndex_;
    for (int64_t level = 0; level < levels(); ++level) {
      image = layers.conv(layerName(index++), image,
                          level == 0 ? ConvForm() : ConvForm{.stride = 2, .hasBias = false});
      for (int64_t count = 0; count < blocks_[level]; ++count)
        image = block(layers, layerName(index++), image);
    }
    return layers.conv(layerName(index), image);
  }

  const VaeTensors &tensors_;
  const VaeConfig &config_;
  bool isDecoder_;
  /// How many each level has.
  Shape blocks_;
  std::string list_;
  int64_t firstIndex_ = 0;
};

} // namespace

std::unique_ptr<Architecture> findTinyAutoencoder(const VaeTensors &tensors,
                                                  const VaeConfig &config, meta::VaePart part) {
  const auto isBlock = [](const auto &entry) { return entry.first.ends_with(".conv.4.weight"); };
  if (llvm::none_of(tensors.all(), isBlock))
    return nullptr;
  if (part == meta::VaePart::Distribution)
    throw Error("TAESD's encoder gives a latent, and no distribution");
  return std::make_unique<TinyAutoencoder>(tensors, config, part == meta::VaePart::Decoder);
}

} // namespace npuvae::importer
