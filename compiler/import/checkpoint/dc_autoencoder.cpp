#include "compiler/import/checkpoint/architecture.h"

namespace npuvae::importer {
namespace {

/// diffusers takes one word for all levels, or one for each.
std::vector<std::string> wordsAt(const Json &object, const std::string &key) {
  return object[key].is_string() ? std::vector{stringAt(object, key)} : stringsAt(object, key);
}

/// The blocks of the encoder and the decoder. Their kinds and widths come from the tensors.
class DcBlocks {
public:
  DcBlocks(LayerBuilder &layers, int64_t headChannels)
      : layers_(layers), tensors_(layers.tensors()), headChannels_(headChannels) {}

  Tensor block(const std::string &name, const Tensor &input, ops::PointwiseKind activation) const {
    if (tensors_.hasModule(name + ".attn"))
      return gatedConv(name + ".conv_out", attention(name + ".attn", input));
    Tensor image = layers_.conv(name + ".conv1", input);
    image = layers_.pointwise(name + ".nonlinearity", image, activation);
    image = norm(name + ".norm", layers_.conv(name + ".conv2", image, {.hasBias = false}));
    return layers_.add(name + ".add", image, input);
  }

  Tensor norm(const std::string &name, const Tensor &image) const {
    constexpr float kEpsilon = 1e-5F;
    const auto vector = [&](const char *member) {
      return layers_.take(name + member, {channelsOfImage(image)});
    };
    const bool isBatchNorm = tensors_.has(name + ".running_mean");
    TensorBuilder build = layers_.node(name, isBatchNorm ? "BatchNorm2d" : "RMSNorm");
    const Tensor normal =
        isBatchNorm ? build.mul(build.add(image, build.scale(vector(".running_mean"), -1)),
                                mapElements(vector(".running_var"),
                                            [](float variance) {
                                              return 1 / std::sqrt(variance + kEpsilon);
                                            }))
                    : build.create<nn::NormalizeOp>(shapeOf(image), build.value(image),
                                                    llvm::APFloat(kEpsilon), /*rms=*/true);
    return build.add(build.mul(normal, vector(".weight")), vector(".bias"));
  }

  Tensor enlarge(const std::string &name, const Tensor &image, bool shuffles) const {
    if (!shuffles)
      return layers_.conv(name + ".conv", layers_.upsample(name + ".interpolate", image));
    return shuffle(name + ".shuffle", layers_.conv(name + ".conv", image));
  }

  Tensor shrink(const std::string &name, const Tensor &image, bool shuffles) const {
    if (!shuffles)
      return layers_.conv(name + ".conv", image, {.stride = 2});
    return unshuffle(name + ".unshuffle", layers_.conv(name + ".conv", image));
  }

  /// Adds the input to a layer's result, with its channels repeated or averaged until it fits.
  Tensor addShortcut(const std::string &name, const Tensor &result, Tensor input) const {
    const int64_t from = shapeOf(input)[1], to = shapeOf(result)[1];
    if (to < from)
      input = unshuffle(name + ".shortcut.unshuffle", input);
    input = fitChannels(name + ".shortcut", input, channelsOfImage(result) * (to > from ? 4 : 1));
    return layers_.add(name + ".add", result,
                       to > from ? shuffle(name + ".shortcut.shuffle", input) : input);
  }

private:
  Tensor fitChannels(const std::string &name, const Tensor &image, int64_t wanted) const {
    TensorBuilder build = layers_.node(name, "Shortcut");
    Shape shape = shapeOf(image);
    const int64_t given = std::exchange(shape.back(), wanted);
    if (given % wanted != 0 && wanted % given != 0)
      throw Error("'{}' cannot make {} channels of {}", name, wanted, given);
    if (wanted >= given)
      return build.resample(image, 3, wanted,
                            [&](int64_t channel) { return channel / (wanted / given); });
    const Tensor groups = build.reshape(image, {elementCount(shape), given / wanted});
    return build.reshape(build.create<nn::MeanOp>({elementCount(shape), 1}, build.value(groups)),
                         shape);
  }

  Tensor shuffle(const std::string &name, const Tensor &image) const {
    TensorBuilder build = layers_.node(name, "PixelShuffle");
    const Shape from = shapeOf(image);
    if (from[3] % 4 != 0)
      throw Error("'{}' cannot spread {} channels over 2x2 pixels", name, from[3]);
    return build.create<nn::DepthToSpaceOp>({from[0], 2 * from[1], 2 * from[2], from[3] / 4},
                                            build.value(image), 2, 2, /*channel_major=*/true);
  }

  Tensor unshuffle(const std::string &name, const Tensor &image) const {
    TensorBuilder build = layers_.node(name, "PixelUnshuffle");
    const Tensor planes = build.transpose(image, compiler::kToChannelsFirst);
    return build.transpose(build.unshufflePixels(planes, 2, /*isChannelMajor=*/true),
                           compiler::kToChannelsLast);
  }

  Tensor project(const std::string &name, const Tensor &image) const {
    TensorBuilder build = layers_.node(name, "Linear");
    const Shape shape = {tensors_.shapeOf(name + ".weight", 2)[0], channelsOfImage(image)};
    return build.matMul(image, layers_.take(name + ".weight", shape).transposed({1, 0}));
  }

  /// Each head takes its queries, keys and values from one run of the joined channels.
  Tensor attention(const std::string &name, const Tensor &input) const {
    TensorBuilder build = layers_.node(name, "LinearAttention");
    const Tensor joined =
        build.concat({project(name + ".to_q", input), project(name + ".to_k", input),
                      project(name + ".to_v", input)},
                     3);
    const int64_t channels = channelsOfImage(joined);
    if (headChannels_ == 0 || channels % 3 != 0 || channels / 3 % headChannels_ != 0)
      throw Error("the {} channels of '{}' do not divide into heads of {}; give the folder whose "
                  "config.json has the right attention_head_dim",
                  channels / 3, name, headChannels_);
    std::vector<Tensor> scales = {joined};
    const std::string list = name + ".to_qkv_multiscale.";
    for (int64_t index = 0; index < tensors_.lengthOf(list); ++index) {
      const std::string scale = list + std::to_string(index);
      const int64_t side = tensors_.shapeOf(scale + ".proj_in.weight", 4)[2];
      const Tensor gathered = layers_.conv(scale + ".proj_in", joined,
                                           {.side = side, .hasBias = false, .groups = channels});
      scales.push_back(
          layers_.conv(scale + ".proj_out", gathered,
                       {.side = 1, .hasBias = false, .groups = channels / headChannels_}));
    }
    const Tensor all = scales.size() == 1 ? joined : build.concat(scales, 3);
    Shape shape = shapeOf(all);
    shape.back() /= 3;
    const auto operand = [&](int64_t which) {
      return build.value(build.resample(all, 3, shape.back(), [&](int64_t channel) {
        return (channel / headChannels_ * 3 + which) * headChannels_ + channel % headChannels_;
      }));
    };
    const std::array operands = {operand(0), operand(1), operand(2)};
    const Tensor mixed =
        build.create<nn::LinearAttentionOp>(shape, operands[0], operands[1], operands[2],
                                            shape.back() / headChannels_, llvm::APFloat(1e-15F));
    return layers_.add(name + ".add", norm(name + ".norm_out", project(name + ".to_out", mixed)),
                       input);
  }

  Tensor gatedConv(const std::string &name, const Tensor &input) const {
    constexpr ops::PointwiseKind kSilu = ops::PointwiseKind::Silu;
    Tensor image = layers_.conv(name + ".conv_inverted", input, {.side = 1});
    image =
        layers_.conv(name + ".conv_depth", layers_.pointwise(name + ".nonlinearity", image, kSilu),
                     {.groups = channelsOfImage(image)});
    TensorBuilder build = layers_.node(name + ".product", "Mul");
    const int64_t half = channelsOfImage(image) / 2;
    if (channelsOfImage(image) != 2 * half)
      throw Error("'{}' has an odd number of channels, so half of them cannot be gates", name);
    const Tensor gate = layers_.pointwise(name + ".gate", build.slice(image, 3, half, half), kSilu);
    image = layers_.conv(name + ".conv_point", build.mul(build.slice(image, 3, 0, half), gate),
                         {.side = 1, .hasBias = false});
    return layers_.add(name + ".add", norm(name + ".norm", image), input);
  }

  LayerBuilder &layers_;
  const VaeTensors &tensors_;
  int64_t headChannels_;
};

/// Without a config it is taken to be Sana's. The level of the picture may have no blocks, and the
/// outermost convolution then changes the resolution.
class DcAutoencoder final : public PictureArchitecture {
public:
  DcAutoencoder(const VaeTensors &tensors, const VaeConfig &config, bool isDecoder)
      : tensors_(tensors), config_(config), isDecoder_(isDecoder),
        list_(isDecoder ? "decoder.up_blocks." : "encoder.down_blocks.") {
    config.requireOneOf("decoder_act_fns", {"silu", "relu"});
    config.requireOneOf("decoder_conv_act_fn", {"relu", "silu"});
    config.requireOneOf("decoder_norm_types", {"rms_norm", "batch_norm"});
    const auto isStatistic = [](const auto &entry) { return entry.first.ends_with("running_var"); };
    if (!config.exists() && llvm::any_of(tensors.all(), isStatistic))
      throw Error("a DC-AE with batch norms needs its config.json; give the folder that has it");
    config.requireOneOf("upsample_block_type", {"pixel_shuffle", "interpolate"});
    config.requireOneOf("downsample_block_type", {"pixel_unshuffle", "Conv", "conv"});
    const char *key = isDecoder ? "upsample_block_type" : "downsample_block_type";
    shuffles_ = config.exists() && word(key, "pixel_").starts_with("pixel_");
  }

  int64_t inputChannels() const override {
    const char *first = isDecoder_       ? "decoder.conv_in.weight"
                        : hasBlocksAt(0) ? "encoder.conv_in.weight"
                                         : "encoder.conv_in.conv.weight";
    return tensors_.shapeOf(first, 4)[1];
  }

  int64_t latentChannels() const override {
    return isDecoder_ ? inputChannels() : tensors_.shapeOf("encoder.conv_out.weight", 4)[0];
  }

  int64_t levels() const override { return tensors_.lengthOf(list_); }

  Tensor build(LayerBuilder &layers, const Tensor &input) const override {
    const DcBlocks blocks(layers, config_.find("attention_head_dim", countAt).value_or(32));
    return isDecoder_ ? decode(layers, blocks, input) : encode(layers, blocks, input);
  }

  std::vector<std::string> otherModules() const override {
    std::vector<std::string> modules = {isDecoder_ ? "encoder" : "decoder"};
    for (const std::string &name : llvm::make_first_range(tensors_.all()))
      if (name.ends_with(".num_batches_tracked"))
        modules.push_back(name);
    return modules;
  }

  std::optional<meta::LatentScaling> fixedScaling() const override {
    if (!config_.exists())
      return std::nullopt;
    return meta::LatentScaling{
        "dc-ae", {config_.find("scaling_factor", numberAt).value_or(1)}, {0}};
  }

private:
  std::string word(const std::string &key, const char *otherwise) const {
    return config_.find(key, stringAt).value_or(otherwise);
  }

  static ops::PointwiseKind activationNamed(const std::string &name) {
    return name == "relu" ? ops::PointwiseKind::Relu : ops::PointwiseKind::Silu;
  }

  std::string levelStem(int64_t level) const { return fmt::format("{}{}.", list_, level); }
  int64_t lengthAt(int64_t level) const { return tensors_.lengthOf(levelStem(level)); }
  bool hasBlocksAt(int64_t level) const { return level > 0 || lengthAt(level) > 0; }

  Tensor decode(LayerBuilder &layers, const DcBlocks &blocks, const Tensor &latent) const {
    std::vector<std::string> activations =
        config_.find("decoder_act_fns", wordsAt).value_or(std::vector<std::string>{"silu"});
    if (activations.size() == 1)
      activations.resize(levels(), std::string(activations.front()));
    requireCount("levels", levels(), std::ssize(activations));
    Tensor image = layers.conv("decoder.conv_in", latent);
    if (config_.find("decoder_in_shortcut", flagAt).value_or(true))
      image = blocks.addShortcut("decoder.conv_in", image, latent);
    for (int64_t level = levels() - 1; level >= 0 && hasBlocksAt(level); --level) {
      int64_t index = 0;
      const auto next = [&] { return levelStem(level) + std::to_string(index++); };
      if (level + 1 < levels()) {
        const std::string name = next();
        image = blocks.addShortcut(name, blocks.enlarge(name, image, shuffles_), image);
      }
      do
        image = blocks.block(next(), image, activationNamed(activations[level]));
      while (index < lengthAt(level));
    }
    image = layers.pointwise("decoder.conv_act", blocks.norm("decoder.norm_out", image),
                             activationNamed(word("decoder_conv_act_fn", "relu")));
    return hasBlocksAt(0) ? layers.conv("decoder.conv_out", image)
                          : blocks.enlarge("decoder.conv_out", image, shuffles_);
  }

  Tensor encode(LayerBuilder &layers, const DcBlocks &blocks, const Tensor &picture) const {
    const Shape shape = shapeOf(picture);
    if (shape[1] % enlargement() != 0 || shape[2] % enlargement() != 0)
      throw Error("its picture's sides must be multiples of {}, but are {}x{}", enlargement(),
                  shape[2], shape[1]);
    Tensor image = hasBlocksAt(0) ? layers.conv("encoder.conv_in", picture)
                                  : blocks.shrink("encoder.conv_in", picture, shuffles_);
    for (int64_t level = hasBlocksAt(0) ? 0 : 1; level < levels(); ++level) {
      const bool shrinks = level + 1 < levels();
      int64_t index = 0;
      const auto next = [&] { return levelStem(level) + std::to_string(index++); };
      do
        image = blocks.block(next(), image, ops::PointwiseKind::Silu);
      while (index < lengthAt(level) - (shrinks ? 1 : 0));
      if (shrinks) {
        const std::string name = next();
        image = blocks.addShortcut(name, blocks.shrink(name, image, shuffles_), image);
      }
    }
    const Tensor latent = layers.conv("encoder.conv_out", image);
    return config_.find("encoder_out_shortcut", flagAt).value_or(true)
               ? blocks.addShortcut("encoder.conv_out", latent, image)
               : latent;
  }

  const VaeTensors &tensors_;
  const VaeConfig &config_;
  bool isDecoder_;
  std::string list_;
  /// Otherwise an interpolation or a stride changes the resolution.
  bool shuffles_ = false;
};

} // namespace

std::unique_ptr<Architecture> findDcAutoencoder(const VaeTensors &tensors, const VaeConfig &config,
                                                meta::VaePart part) {
  const auto isGated = [](const auto &entry) {
    return entry.first.ends_with(".conv_out.conv_inverted.weight");
  };
  const std::optional<std::string> type = config.find("_class_name", stringAt);
  if (type ? type != "AutoencoderDC" : llvm::none_of(tensors.all(), isGated))
    return nullptr;
  if (part == meta::VaePart::Distribution)
    throw Error("DC-AE's encoder gives a latent, and no distribution");
  return std::make_unique<DcAutoencoder>(tensors, config, part == meta::VaePart::Decoder);
}

} // namespace npuvae::importer
