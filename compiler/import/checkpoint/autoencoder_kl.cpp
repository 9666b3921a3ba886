#include "compiler/import/checkpoint/architecture.h"

namespace npuvae::importer {
namespace {

using meta::VaePart;

/// How one code base names the modules, below "decoder." or "encoder.".
struct KlSpelling {
  const char *upLevels;
  const char *downLevels;
  /// Whether a decoder's levels are numbered from the picture's end.
  bool countsFromPicture;
  const char *resnets;
  const char *shortcut;
  const char *upsampler;
  const char *downsampler;
  std::array<const char *, 2> middleResnets;
  const char *attention;
  const char *lastNorm;
};

constexpr KlSpelling kDiffusersSpelling = {"up_blocks",
                                           "down_blocks",
                                           false,
                                           "resnets",
                                           "conv_shortcut",
                                           "upsamplers.0",
                                           "downsamplers.0",
                                           {"mid_block.resnets.0", "mid_block.resnets.1"},
                                           "mid_block.attentions.0",
                                           "conv_norm_out"};
/// That of the latent diffusion paper's code, which single files have.
constexpr KlSpelling kOriginalSpelling = {
    "up",           "down",     true,         "block",
    "nin_shortcut", "upsample", "downsample", {"mid.block_1", "mid.block_2"},
    "mid.attn_1",   "norm_out"};

struct AttentionSpelling {
  const char *norm;
  const char *queries;
  const char *keys;
  const char *values;
  const char *result;
};

constexpr std::array<AttentionSpelling, 3> kAttentionSpellings = {{
    {".group_norm", ".to_q", ".to_k", ".to_v", ".to_out.0"},
    {".group_norm", ".query", ".key", ".value", ".proj_attn"},
    {".norm", ".q", ".k", ".v", ".proj_out"},
}};

class AutoencoderKl final : public PictureArchitecture {
public:
  AutoencoderKl(const VaeTensors &tensors, const VaeConfig &config, VaePart part)
      : tensors_(tensors), config_(config), part_(part),
        root_(isDecoder() ? "decoder." : "encoder."),
        spelling_(tensors.hasModule(root_ + "mid") ? kOriginalSpelling : kDiffusersSpelling),
        levelList_(root_ + (isDecoder() ? spelling_.upLevels : spelling_.downLevels)),
        groups_(config.find("norm_num_groups", countAt).value_or(kUsualGroups)) {
    config.requireOneOf("act_fn", {"silu", "swish"});
    config.requireOneOf("up_block_types", {"UpDecoderBlock2D"});
    config.requireOneOf("down_block_types", {"DownEncoderBlock2D"});
    config.requireOneOf("patch_size", {kPatch});
  }

  int64_t inputChannels() const override {
    const std::string first = isDecoder() && hasQuantConv() ? quantConv() : root_ + "conv_in";
    return tensors_.shapeOf(first + ".weight", 4)[1];
  }

  int64_t latentChannels() const override {
    const std::string last = hasQuantConv() ? quantConv() : root_ + "conv_out";
    return isDecoder() ? inputChannels() : tensors_.shapeOf(last + ".weight", 4)[0] / 2;
  }

  int64_t levels() const override {
    const auto widths = config_.find("block_out_channels", countsAt);
    return widths ? std::ssize(*widths) : tensors_.lengthOf(levelList_ + '.');
  }

  Tensor build(LayerBuilder &layers, const Tensor &input) const override {
    return isDecoder() ? decode(layers, input) : encode(layers, input);
  }

  std::vector<std::string> otherModules() const override {
    // Training leaves its loss and its running averages in some files.
    return {isDecoder() ? "encoder" : "decoder", isDecoder() ? "quant_conv" : "post_quant_conv",
            "bn", "loss", "model_ema"};
  }

  /// FLUX.2 keeps the statistics of its latents' patches in a batch norm.
  std::optional<meta::LatentScaling> fixedScaling() const override {
    if (!tensors_.hasModule("bn") && config_.find("_class_name", stringAt) != "AutoencoderKLFlux2")
      return std::nullopt;
    const Shape shape = {latentChannels() * kPatch * kPatch};
    const double epsilon = config_.find("batch_norm_eps", numberAt).value_or(1e-4);
    const std::vector<float> means = tensors_.read("bn.running_mean", shape);
    meta::LatentScaling scaling{"flux2", {}, {means.begin(), means.end()}, kPatch};
    for (const float variance : tensors_.read("bn.running_var", shape))
      scaling.scale.push_back(1 / std::sqrt(variance + epsilon));
    return scaling;
  }

private:
  static constexpr int64_t kUsualGroups = 32;
  static constexpr int64_t kPatch = 2;
  static constexpr float kEpsilon = 1e-6F;

  bool isDecoder() const { return part_ == VaePart::Decoder; }

  /// The 1x1 convolution on the latent's side. FLUX.2's own code keeps it inside the part.
  std::string quantConv() const {
    const std::string name = isDecoder() ? "post_quant_conv" : "quant_conv";
    return tensors_.hasModule(root_ + name) ? root_ + name : name;
  }

  bool hasQuantConv() const {
    if (config_.exists())
      return config_.find(isDecoder() ? "use_post_quant_conv" : "use_quant_conv", flagAt)
          .value_or(true);
    // The two come as a pair, so one shows that the other is missing.
    return llvm::any_of(
        std::array{quantConv(), std::string("quant_conv"), std::string("post_quant_conv")},
        [&](const std::string &name) { return tensors_.hasModule(name); });
  }

  /// Counted from the part's input.
  std::string levelName(int64_t level) const {
    const bool isReversed = isDecoder() && spelling_.countsFromPicture;
    return fmt::format("{}.{}.", levelList_, isReversed ? levels() - 1 - level : level);
  }

  /// All levels have as many, so one that lacks a resnet is found out.
  int64_t resnetsPerLevel() const {
    if (const auto count = config_.find("layers_per_block", countAt))
      return std::min<int64_t>(*count, INT32_MAX) + (isDecoder() ? 1 : 0);
    int64_t most = 0;
    for (int64_t level = 0; level < levels(); ++level)
      most = std::max(most, tensors_.lengthOf(levelName(level) + spelling_.resnets + '.'));
    return most;
  }

  Tensor normAndSilu(LayerBuilder &layers, const std::string &norm, const Tensor &image) const {
    return layers.pointwise(norm + ".silu", layers.groupNorm(norm, image, groups_, kEpsilon),
                            ops::PointwiseKind::Silu);
  }

  Tensor resnet(LayerBuilder &layers, const std::string &name, const Tensor &input) const {
    Tensor image = layers.conv(name + ".conv1", normAndSilu(layers, name + ".norm1", input));
    image = layers.conv(name + ".conv2", normAndSilu(layers, name + ".norm2", image));
    const Tensor shortcut = channelsOfImage(image) == channelsOfImage(input)
                                ? input
                                : layers.conv(name + '.' + spelling_.shortcut, input, {.side = 1});
    return layers.add(name + ".add", shortcut, image);
  }

  Tensor resnets(LayerBuilder &layers, int64_t level, Tensor image) const {
    for (int64_t index = 0, count = resnetsPerLevel(); index < count; ++index)
      image =
          resnet(layers, fmt::format("{}{}.{}", levelName(level), spelling_.resnets, index), image);
    return image;
  }

  Tensor attention(LayerBuilder &layers, const std::string &name, const Tensor &input) const {
    const AttentionSpelling &part =
        *std::ranges::max_element(kAttentionSpellings, {}, [&](const AttentionSpelling &each) {
          return tensors_.hasModule(name + each.queries) + tensors_.hasModule(name + each.keys) +
                 tensors_.hasModule(name + each.norm);
        });
    const Shape shape = shapeOf(input);
    const Tensor tokens = layers.reshape(
        name + part.norm, layers.groupNorm(name + part.norm, input, groups_, kEpsilon),
        {shape[0], shape[1] * shape[2], shape[3]});
    const Tensor queries = layers.linear(name + part.queries, tokens);
    const Tensor keys = layers.linear(name + part.keys, tokens);
    const Tensor values = layers.linear(name + part.values, tokens);
    const Tensor result =
        layers.linear(name + part.result, layers.attend(name, queries, keys, values));
    return layers.add(name + ".add", layers.reshape(name + part.result, result, shape), input);
  }

  Tensor middle(LayerBuilder &layers, const Tensor &input) const {
    Tensor image = resnet(layers, root_ + spelling_.middleResnets[0], input);
    if (config_.find("mid_block_add_attention", flagAt).value_or(true))
      image = attention(layers, root_ + spelling_.attention, image);
    return resnet(layers, root_ + spelling_.middleResnets[1], image);
  }

  Tensor decode(LayerBuilder &layers, const Tensor &latent) const {
    Tensor image = hasQuantConv() ? layers.conv(quantConv(), latent, {.side = 1}) : latent;
    image = middle(layers, layers.conv(root_ + "conv_in", image));
    for (int64_t level = 0; level < levels(); ++level) {
      image = resnets(layers, level, image);
      if (const std::string name = levelName(level) + spelling_.upsampler; level + 1 < levels())
        image = layers.conv(name + ".conv", layers.upsample(name, image));
    }
    return layers.conv(root_ + "conv_out", normAndSilu(layers, root_ + spelling_.lastNorm, image));
  }

  Tensor encode(LayerBuilder &layers, const Tensor &picture) const {
    Tensor image = layers.conv(root_ + "conv_in", picture);
    for (int64_t level = 0; level < levels(); ++level) {
      image = resnets(layers, level, image);
      if (level + 1 < levels())
        image = layers.conv(levelName(level) + spelling_.downsampler + ".conv", image,
                            {.stride = 2, .padsOnlyAtEnd = true});
    }
    image = normAndSilu(layers, root_ + spelling_.lastNorm, middle(layers, image));
    const bool keepsMean = part_ == VaePart::Encoder;
    if (!hasQuantConv())
      return layers.conv(root_ + "conv_out", image, {.keepsFirstHalf = keepsMean});
    return layers.conv(quantConv(), layers.conv(root_ + "conv_out", image),
                       {.side = 1, .keepsFirstHalf = keepsMean});
  }

  const VaeTensors &tensors_;
  const VaeConfig &config_;
  VaePart part_;
  std::string root_;
  const KlSpelling &spelling_;
  std::string levelList_;
  int64_t groups_;
};

} // namespace

std::unique_ptr<Architecture> findAutoencoderKl(const VaeTensors &tensors, const VaeConfig &config,
                                                VaePart part) {
  for (const std::string root : {"decoder.", "encoder."})
    if (tensors.hasModule(root + "mid") || tensors.hasModule(root + "mid_block"))
      return std::make_unique<AutoencoderKl>(tensors, config, part);
  return nullptr;
}

} // namespace npuvae::importer
