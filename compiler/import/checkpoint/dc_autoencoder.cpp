#include "compiler/import/checkpoint/architecture.h"

namespace npuvae::importer {
namespace {

/// diffusers takes one word for all levels, or one for each.
std::vector<std::string> wordsAt(const Json &object, const std::string &key) {
  return object[key].is_string() ? std::vector{stringAt(object, key)} : stringsAt(object, key);
}

/// How one code base names the modules.
struct DcSpelling {
  /// These lie below "encoder." or "decoder.". The first two are lists of levels.
  const char *encoderLevels;
  const char *decoderLevels;
  const char *encoderIn;
  const char *encoderOut;
  const char *decoderIn;
  const char *decoderNorm;
  const char *decoderOut;
  /// What holds the blocks of a level, and what a block's shortcut goes around.
  const char *blocks;
  const char *branch;
  /// What holds the weights of a convolution.
  const char *conv;
  /// In the branch of a residual block.
  const char *norm;
  /// The first half of an attending block, and its members.
  const char *attention;
  const char *scales;
  const char *scaleIn;
  const char *scaleOut;
  const char *attentionOut;
  const char *attentionNorm;
  /// The second half, and its members.
  const char *gated;
  const char *widening;
  const char *depthwise;
  const char *narrowing;
  const char *gatedNorm;
};

constexpr DcSpelling kDiffusersDcSpelling = {.encoderLevels = "down_blocks.",
                                             .decoderLevels = "up_blocks.",
                                             .encoderIn = "conv_in",
                                             .encoderOut = "conv_out",
                                             .decoderIn = "conv_in",
                                             .decoderNorm = "norm_out",
                                             .decoderOut = "conv_out",
                                             .blocks = ".",
                                             .branch = "",
                                             .conv = "",

                                             .norm = ".norm",
                                             .attention = ".attn",
                                             .scales = ".to_qkv_multiscale.",
                                             .scaleIn = ".proj_in",
                                             .scaleOut = ".proj_out",
                                             .attentionOut = ".to_out",
                                             .attentionNorm = ".norm_out",
                                             .gated = ".conv_out",
                                             .widening = ".conv_inverted",
                                             .depthwise = ".conv_depth",
                                             .narrowing = ".conv_point",
                                             .gatedNorm = ".norm"};
/// That of the EfficientViT code.
constexpr DcSpelling kOriginalDcSpelling = {.encoderLevels = "stages.",
                                            .decoderLevels = "stages.",
                                            .encoderIn = "project_in",
                                            .encoderOut = "project_out.main.op_list.0",
                                            .decoderIn = "project_in.main",
                                            .decoderNorm = "project_out.op_list.0",
                                            .decoderOut = "project_out.op_list.2",
                                            .blocks = ".op_list.",
                                            .branch = ".main",
                                            .conv = ".conv",

                                            .norm = ".conv2.norm",
                                            .attention = ".context_module.main",
                                            .scales = ".aggreg.",
                                            .scaleIn = ".0",
                                            .scaleOut = ".1",
                                            .attentionOut = ".proj.conv",
                                            .attentionNorm = ".proj.norm",
                                            .gated = ".local_module.main",
                                            .widening = ".inverted_conv.conv",
                                            .depthwise = ".depth_conv.conv",
                                            .narrowing = ".point_conv.conv",
                                            .gatedNorm = ".point_conv.norm"};

/// The blocks of the encoder and the decoder. Their kinds and widths come from the tensors.
class DcBlocks {
public:
  DcBlocks(LayerBuilder &layers, const DcSpelling &spelling, int64_t headChannels)
      : layers_(layers), tensors_(layers.tensors()), spelling_(spelling),
        headChannels_(headChannels) {}

  /// Where the activation is not given, it is ReLU with a batch norm and SiLU otherwise, as in all
  /// the released models.
  Tensor block(const std::string &name, const Tensor &input,
               std::optional<ops::PointwiseKind> activation) const {
    if (tensors_.hasModule(name + spelling_.attention))
      return gatedConv(name + spelling_.gated, attention(name + spelling_.attention, input));
    const std::string branch = name + spelling_.branch, normName = branch + spelling_.norm;
    Tensor image = conv(branch + ".conv1", input);
    image =
        layers_.pointwise(name + ".nonlinearity", image,
                          activation.value_or(isBatchNorm(normName) ? ops::PointwiseKind::Relu
                                                                    : ops::PointwiseKind::Silu));
    image = norm(normName, conv(branch + ".conv2", image, {.hasBias = false}));
    return layers_.add(name + ".add", image, input);
  }

  Tensor conv(const std::string &name, const Tensor &image, const ConvForm &form = {}) const {
    return layers_.conv(name + spelling_.conv, image, form);
  }

  Tensor norm(const std::string &name, const Tensor &image) const {
    constexpr float kEpsilon = 1e-5F;
    const auto vector = [&](const char *member) {
      return layers_.take(name + member, {channelsOfImage(image)});
    };
    TensorBuilder build = layers_.node(name, isBatchNorm(name) ? "BatchNorm2d" : "RMSNorm");
    const Tensor normal =
        isBatchNorm(name) ? build.mul(build.add(image, build.scale(vector(".running_mean"), -1)),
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
      return conv(name + ".conv", layers_.upsample(name + ".interpolate", image));
    return shuffle(name + ".shuffle", conv(name + ".conv", image));
  }

  Tensor shrink(const std::string &name, const Tensor &image, bool shuffles) const {
    if (!shuffles)
      return layers_.conv(name + ".conv", image, {.stride = 2});
    return unshuffle(name + ".unshuffle", conv(name + ".conv", image));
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
  bool isBatchNorm(const std::string &name) const { return tensors_.has(name + ".running_mean"); }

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

  /// The original code keeps the matrix as a 1x1 convolution.
  Tensor project(const std::string &name, const Tensor &image) const {
    TensorBuilder build = layers_.node(name, "Linear");
    const size_t rank = &spelling_ == &kOriginalDcSpelling ? 4 : 2;
    const Shape shape = {tensors_.shapeOf(name + ".weight", rank)[0], channelsOfImage(image)};
    Shape stored = shape;
    stored.resize(rank, 1);
    return build.matMul(image,
                        layers_.take(name + ".weight", stored).reshaped(shape).transposed({1, 0}));
  }

  /// Each head takes its queries, keys and values from one run of the joined channels.
  Tensor attention(const std::string &name, const Tensor &input) const {
    TensorBuilder build = layers_.node(name, "LinearAttention");
    const Tensor joined =
        tensors_.hasModule(name + ".qkv")
            ? project(name + ".qkv.conv", input)
            : build.concat({project(name + ".to_q", input), project(name + ".to_k", input),
                            project(name + ".to_v", input)},
                           3);
    const int64_t channels = channelsOfImage(joined);
    if (headChannels_ == 0 || channels % 3 != 0 || channels / 3 % headChannels_ != 0)
      throw Error("the {} channels of '{}' do not divide into heads of {}; give the folder whose "
                  "config.json has the right attention_head_dim",
                  channels / 3, name, headChannels_);
    std::vector<Tensor> scales = {joined};
    const std::string list = name + spelling_.scales;
    for (int64_t index = 0; index < tensors_.lengthOf(list); ++index) {
      const std::string scale = list + std::to_string(index);
      const int64_t side = tensors_.shapeOf(scale + spelling_.scaleIn + ".weight", 4)[2];
      const Tensor gathered = layers_.conv(scale + spelling_.scaleIn, joined,
                                           {.side = side, .hasBias = false, .groups = channels});
      scales.push_back(
          layers_.conv(scale + spelling_.scaleOut, gathered,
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
    const Tensor projected = project(name + spelling_.attentionOut, mixed);
    return layers_.add(name + ".add", norm(name + spelling_.attentionNorm, projected), input);
  }

  Tensor gatedConv(const std::string &name, const Tensor &input) const {
    constexpr ops::PointwiseKind kSilu = ops::PointwiseKind::Silu;
    Tensor image = layers_.conv(name + spelling_.widening, input, {.side = 1});
    image = layers_.conv(name + spelling_.depthwise,
                         layers_.pointwise(name + ".nonlinearity", image, kSilu),
                         {.groups = channelsOfImage(image)});
    TensorBuilder build = layers_.node(name + ".product", "Mul");
    const int64_t half = channelsOfImage(image) / 2;
    if (channelsOfImage(image) != 2 * half)
      throw Error("'{}' has an odd number of channels, so half of them cannot be gates", name);
    const Tensor gate = layers_.pointwise(name + ".gate", build.slice(image, 3, half, half), kSilu);
    image =
        layers_.conv(name + spelling_.narrowing, build.mul(build.slice(image, 3, 0, half), gate),
                     {.side = 1, .hasBias = false});
    return layers_.add(name + ".add", norm(name + spelling_.gatedNorm, image), input);
  }

  LayerBuilder &layers_;
  const VaeTensors &tensors_;
  const DcSpelling &spelling_;
  int64_t headChannels_;
};

/// The level of the picture may have no blocks, and the outermost convolution then changes the
/// resolution.
class DcAutoencoder final : public PictureArchitecture {
public:
  DcAutoencoder(const VaeTensors &tensors, const VaeConfig &config, const DcSpelling &spelling,
                bool isDecoder)
      : tensors_(tensors), config_(config), spelling_(spelling), isDecoder_(isDecoder),
        root_(isDecoder ? "decoder." : "encoder."),
        list_(root_ + (isDecoder ? spelling.decoderLevels : spelling.encoderLevels)) {
    config.requireOneOf("decoder_act_fns", {"silu", "relu"});
    config.requireOneOf("decoder_conv_act_fn", {"relu", "silu"});
    config.requireOneOf("decoder_norm_types", {"rms_norm", "batch_norm"});
    config.requireOneOf("upsample_block_type", {"pixel_shuffle", "interpolate"});
    config.requireOneOf("downsample_block_type", {"pixel_unshuffle", "Conv", "conv"});
    const char *key = isDecoder ? "upsample_block_type" : "downsample_block_type";
    // Of the released models, just those that shuffle have no blocks at the picture's level.
    shuffles_ = config.exists() ? word(key, "pixel_").starts_with("pixel_") : !hasBlocksAt(0);
  }

  int64_t inputChannels() const override {
    if (isDecoder_)
      return shapeOfWeights(root_ + spelling_.decoderIn)[1];
    return shapeOfWeights(root_ + spelling_.encoderIn + (hasBlocksAt(0) ? "" : ".conv"))[1];
  }

  int64_t latentChannels() const override {
    return isDecoder_ ? inputChannels() : shapeOfWeights(root_ + spelling_.encoderOut)[0];
  }

  int64_t levels() const override { return tensors_.lengthOf(list_); }

  Tensor build(LayerBuilder &layers, const Tensor &input) const override {
    const DcBlocks blocks(layers, spelling_,
                          config_.find("attention_head_dim", countAt).value_or(32));
    return isDecoder_ ? decode(layers, blocks, input) : encode(blocks, input);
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

  const Shape &shapeOfWeights(const std::string &conv) const {
    return tensors_.shapeOf(conv + spelling_.conv + ".weight", 4);
  }

  /// One for each level. Without a config they are left to the blocks.
  std::vector<std::optional<ops::PointwiseKind>> decoderActivations() const {
    std::vector<std::optional<ops::PointwiseKind>> kinds;
    if (!config_.exists())
      kinds.emplace_back();
    else
      for (const std::string &name :
           config_.find("decoder_act_fns", wordsAt).value_or(std::vector<std::string>{"silu"}))
        kinds.emplace_back(activationNamed(name));
    if (kinds.size() == 1)
      kinds.resize(levels(), std::optional(kinds.front()));
    requireCount("levels", levels(), std::ssize(kinds));
    return kinds;
  }

  std::string levelStem(int64_t level) const {
    return fmt::format("{}{}{}", list_, level, spelling_.blocks);
  }
  int64_t lengthAt(int64_t level) const { return tensors_.lengthOf(levelStem(level)); }
  bool hasBlocksAt(int64_t level) const { return level > 0 || lengthAt(level) > 0; }

  Tensor decode(LayerBuilder &layers, const DcBlocks &blocks, const Tensor &latent) const {
    const auto activations = decoderActivations();
    const std::string first = root_ + spelling_.decoderIn, last = root_ + spelling_.decoderOut;
    Tensor image = blocks.conv(first, latent);
    if (config_.find("decoder_in_shortcut", flagAt).value_or(true))
      image = blocks.addShortcut(first, image, latent);
    for (int64_t level = levels() - 1; level >= 0 && hasBlocksAt(level); --level) {
      int64_t index = 0;
      const auto next = [&] { return levelStem(level) + std::to_string(index++); };
      if (level + 1 < levels()) {
        const std::string name = next() + spelling_.branch;
        image = blocks.addShortcut(name, blocks.enlarge(name, image, shuffles_), image);
      }
      do
        image = blocks.block(next(), image, activations[level]);
      while (index < lengthAt(level));
    }
    image = layers.pointwise("decoder.conv_act", blocks.norm(root_ + spelling_.decoderNorm, image),
                             activationNamed(word("decoder_conv_act_fn", "relu")));
    return hasBlocksAt(0) ? blocks.conv(last, image) : blocks.enlarge(last, image, shuffles_);
  }

  Tensor encode(const DcBlocks &blocks, const Tensor &picture) const {
    const Shape shape = shapeOf(picture);
    if (shape[1] % enlargement() != 0 || shape[2] % enlargement() != 0)
      throw Error("its picture's sides must be multiples of {}, but are {}x{}", enlargement(),
                  shape[2], shape[1]);
    const std::string first = root_ + spelling_.encoderIn, last = root_ + spelling_.encoderOut;
    Tensor image =
        hasBlocksAt(0) ? blocks.conv(first, picture) : blocks.shrink(first, picture, shuffles_);
    for (int64_t level = hasBlocksAt(0) ? 0 : 1; level < levels(); ++level) {
      const bool shrinks = level + 1 < levels();
      int64_t index = 0;
      const auto next = [&] { return levelStem(level) + std::to_string(index++); };
      do
        image = blocks.block(next(), image, ops::PointwiseKind::Silu);
      while (index < lengthAt(level) - (shrinks ? 1 : 0));
      if (shrinks) {
        const std::string name = next() + spelling_.branch;
        image = blocks.addShortcut(name, blocks.shrink(name, image, shuffles_), image);
      }
    }
    const Tensor latent = blocks.conv(last, image);
    return config_.find("encoder_out_shortcut", flagAt).value_or(true)
               ? blocks.addShortcut(last, latent, image)
               : latent;
  }

  const VaeTensors &tensors_;
  const VaeConfig &config_;
  const DcSpelling &spelling_;
  bool isDecoder_;
  std::string root_;
  std::string list_;
  /// Otherwise an interpolation or a stride changes the resolution.
  bool shuffles_ = false;
};

} // namespace

std::unique_ptr<Architecture> findDcAutoencoder(const VaeTensors &tensors, const VaeConfig &config,
                                                meta::VaePart part) {
  const auto spells = [&](const DcSpelling &spelling) {
    const std::string end = fmt::format("{}{}.weight", spelling.gated, spelling.widening);
    return llvm::any_of(tensors.all(),
                        [&](const auto &entry) { return entry.first.ends_with(end); });
  };
  const bool isOriginal = spells(kOriginalDcSpelling);
  const std::optional<std::string> type = config.find("_class_name", stringAt);
  if (type ? type != "AutoencoderDC" : !isOriginal && !spells(kDiffusersDcSpelling))
    return nullptr;
  if (part == meta::VaePart::Distribution)
    throw Error("DC-AE's encoder gives a latent, and no distribution");
  return std::make_unique<DcAutoencoder>(tensors, config,
                                         isOriginal ? kOriginalDcSpelling : kDiffusersDcSpelling,
                                         part == meta::VaePart::Decoder);
}

} // namespace npuvae::importer
