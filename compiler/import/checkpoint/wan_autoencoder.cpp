#include "compiler/import/checkpoint/architecture.h"
#include "compiler/import/checkpoint/latent_scalings.h"

#include <bit>

namespace npuvae::importer {
namespace {

using meta::VaePart;

/// How one code base names the modules. All but the first two lie below "decoder." or "encoder.".
struct WanSpelling {
  const char *postQuantConv;
  const char *quantConv;
  const char *firstConv;
  const char *upBlocks;
  const char *downBlocks;
  std::array<const char *, 3> middle;
  const char *lastNorm;
  const char *lastConv;
  /// Those of a resnet.
  std::array<const char *, 2> norms;
  std::array<const char *, 2> convs;
  const char *shortcut;
};

constexpr WanSpelling kDiffusersWanSpelling = {
    "post_quant_conv",
    "quant_conv",
    "conv_in",
    "up_blocks",
    "down_blocks",
    {"mid_block.resnets.0", "mid_block.attentions.0", "mid_block.resnets.1"},
    "norm_out",
    "conv_out",
    {".norm1", ".norm2"},
    {".conv1", ".conv2"},
    ".conv_shortcut"};
/// That of Wan's own code, which single files have.
constexpr WanSpelling kOriginalWanSpelling = {"conv2",
                                              "conv1",
                                              "conv1",
                                              "upsamples",
                                              "downsamples",
                                              {"middle.0", "middle.1", "middle.2"},
                                              "head.0",
                                              "head.2",
                                              {".residual.0", ".residual.3"},
                                              {".residual.2", ".residual.6"},
                                              ".shortcut"};

class WanAutoencoder final : public Architecture {
public:
  WanAutoencoder(const VaeTensors &tensors, const VaeConfig &config, VaePart part)
      : tensors_(tensors), config_(config), part_(part),
        root_(isDecoder() ? "decoder." : "encoder."),
        spelling_(tensors.hasModule(root_ + "middle") ? kOriginalWanSpelling
                                                      : kDiffusersWanSpelling),
        patch_(patchSideOf(config, pictureSideChannels(), /*unlessConfigured=*/1)) {
    const std::string list = root_ + (isDecoder() ? spelling_.upBlocks : spelling_.downBlocks);
    for (const std::string &name : tensors.modulesIn(list))
      blocks_.push_back(findBlock(name));
    requireAllStages();
  }

  int64_t inputChannels() const override {
    return isDecoder() ? latentChannels() : pictureSideChannels() / (patch_ * patch_);
  }

  int64_t latentChannels() const override {
    return isDecoder() ? shapeOfWeights(spelling_.postQuantConv)[1]
                       : shapeOfWeights(spelling_.quantConv)[0] / 2;
  }

  int64_t levels() const override {
    return std::bit_width<uint64_t>(patch_) + countStagesWith(".resample");
  }

  std::optional<meta::VideoConventions> video() const override {
    return {
        {.enlargement = enlargementOfDoublings(countStagesWith(".time_conv")), .streams = true}};
  }

  Clip buildClip(ClipBuilder &clips, const Clip &input) const override {
    return isDecoder() ? decode(clips, input) : encode(clips, input);
  }

  std::vector<std::string> otherModules() const override {
    return {isDecoder() ? "encoder" : "decoder",
            isDecoder() ? spelling_.quantConv : spelling_.postQuantConv};
  }

  std::optional<meta::LatentScaling> fixedScaling() const override {
    return scalingOfWan(config_, latentChannels());
  }

private:
  /// Resnets, attentions and resamplers, in order. Wan 2.2 has a shortcut around them.
  struct Block {
    std::string name;
    std::vector<std::string> stages;
    bool hasShortcut = false;
  };

  static constexpr TimeForm kCausal = {.taps = 3, .before = 2};

  bool isDecoder() const { return part_ == VaePart::Decoder; }

  const Shape &shapeOfWeights(const std::string &conv) const {
    return tensors_.shapeOf(conv + ".weight", 5);
  }

  int64_t pictureSideChannels() const {
    return isDecoder() ? shapeOfWeights(root_ + spelling_.lastConv)[0]
                       : shapeOfWeights(root_ + spelling_.firstConv)[1];
  }

  Block findBlock(const std::string &name) const {
    Block block{name};
    for (const char *list : {".resnets", ".upsamplers", ".upsamples", ".downsamples"})
      llvm::append_range(block.stages, tensors_.modulesIn(name + list));
    if (block.stages.empty())
      return {name, {name}};
    for (const char *sampler : {".upsampler", ".downsampler"})
      if (tensors_.hasModule(name + sampler))
        block.stages.push_back(name + sampler);
    block.hasShortcut = !isDecoder() || (tensors_.hasModule(block.stages.back() + ".resample") &&
                                         !tensors_.hasModule(name + ".upsamplers"));
    return block;
  }

  int64_t countStagesWith(const char *module, llvm::ArrayRef<Block> blocks) const {
    int64_t count = 0;
    for (const Block &block : blocks)
      for (const std::string &stage : block.stages)
        count += tensors_.hasModule(stage + module);
    return count;
  }

  int64_t countStagesWith(const char *module) const { return countStagesWith(module, blocks_); }

  /// The tensors alone would not show that a list has lost its last module.
  void requireAllStages() const {
    const auto widths = config_.find("dim_mult", countsAt);
    const auto resnets = config_.find("num_res_blocks", countAt);
    if (!widths || !resnets)
      return;
    const int64_t perLevel = std::min<int64_t>(*resnets, INT32_MAX) + (isDecoder() ? 1 : 0);
    requireCount("resnets", countStagesWith(spelling_.convs[0]), std::ssize(*widths) * perLevel);
    requireCount("resamplers", countStagesWith(".resample"), std::ssize(*widths) - 1);
    if (const auto inTime = config_.find("temperal_downsample", flagsAt))
      requireCount("time_conv modules", countStagesWith(".time_conv"),
                   std::ranges::count(*inTime, true));
  }

  static Clip causalConv(ClipBuilder &clips, const std::string &name, const Clip &clip) {
    const ClipKernel kernel = clips.kernel(name, channelsOfClip(clip), 3, 3);
    return clips.conv(name, clips.windows(name, clip, kCausal), kernel);
  }

  static Clip projection(ClipBuilder &clips, const std::string &name, const Clip &clip) {
    return clips.conv(name, clip, clips.kernel(name, channelsOfClip(clip), 1, 1));
  }

  /// Wan divides by the pixel's length, or by 1e-12 if that is more.
  static Clip norm(ClipBuilder &clips, const std::string &name, const Clip &clip, size_t rank) {
    const int64_t channels = channelsOfClip(clip);
    Shape stored(rank, 1);
    stored.front() = channels;
    return clips.rmsNorm(name, clip, 1e-24F / static_cast<float>(channels),
                         {clips.layers().take(name + ".gamma", stored).reshaped({channels})});
  }

  static Clip normAndSilu(ClipBuilder &clips, const std::string &name, const Clip &clip) {
    return clips.silu(name + ".silu", norm(clips, name, clip, 4));
  }

  Clip resnet(ClipBuilder &clips, const std::string &name, const Clip &input) const {
    Clip clip = input;
    for (const auto [before, conv] : llvm::zip(spelling_.norms, spelling_.convs))
      clip = causalConv(clips, name + conv, normAndSilu(clips, name + before, clip));
    const bool keepsWidth = channelsOfClip(clip) == channelsOfClip(input);
    return clips.add(name + ".add", clip,
                     keepsWidth ? input : projection(clips, name + spelling_.shortcut, input));
  }

  /// Each frame attends to itself alone.
  static Clip attention(ClipBuilder &clips, const std::string &name, const Clip &input) {
    LayerBuilder &layers = clips.layers();
    const Shape shape = shapeOf(input.front());
    const int64_t channels = shape[3];
    const Clip normal = norm(clips, name + ".norm", input, 3);
    const std::string packed = name + ".to_qkv", result = name + ".proj";
    const ClipKernel kernel = clips.kernel(packed, channels, std::nullopt, 1);
    if (kernel.outputs() != 3 * channels)
      throw Error("'{}' gives {} channels, not {}", packed, kernel.outputs(), 3 * channels);
    const auto tokens = [&](int64_t third) {
      return eachFrame(clips.conv(packed, normal, kernel.withOutputs(third * channels, channels)),
                       [&](mlir::Value frame) {
                         return layers.reshape(packed, frame,
                                               {shape[0], shape[1] * shape[2], channels});
                       });
    };
    const Clip queries = tokens(0), keys = tokens(1), values = tokens(2);
    Clip mixed;
    for (const auto [query, key, value] : llvm::zip(queries, keys, values))
      mixed.push_back(std::get<mlir::Value>(
          layers.reshape(result, layers.attend(name, query, key, value), shape)));
    return clips.add(name + ".add",
                     clips.conv(result, mixed, clips.kernel(result, channels, std::nullopt, 1)),
                     input);
  }

  /// A clip's first frame is a picture of its own. It passes by the changes of the frame rate.
  static Clip firstFrameOf(const ClipBuilder &clips, const Clip &clip) {
    return clips.startsClip() ? Clip{clip.front()} : Clip();
  }

  static Clip doubleFrames(ClipBuilder &clips, const std::string &name, const Clip &input) {
    const int64_t channels = channelsOfClip(input);
    const ClipKernel kernel = clips.kernel(name, channels, 3, 1);
    if (kernel.outputs() != 2 * channels)
      throw Error("'{}' gives {} channels, not {}", name, kernel.outputs(), 2 * channels);
    Clip clip = firstFrameOf(clips, input);
    const auto windows =
        clips.windows(name, {input.begin() + std::ssize(clip), input.end()}, kCausal);
    llvm::append_range(
        clip, interleaved({clips.conv(name, windows, kernel.withOutputs(0, channels)),
                           clips.conv(name, windows, kernel.withOutputs(channels, channels))}));
    return clip;
  }

  static Clip halveFrames(ClipBuilder &clips, const std::string &name, const Clip &input) {
    const int64_t channels = channelsOfClip(input);
    const ClipKernel kernel = clips.kernel(name, channels, 3, 1);
    if (kernel.outputs() != channels)
      throw Error("'{}' gives {} channels, not {}", name, kernel.outputs(), channels);
    Clip clip = firstFrameOf(clips, input);
    llvm::append_range(
        clip, clips.conv(name, clips.windows(name, input, {.taps = 3, .stride = 2}), kernel));
    return clip;
  }

  Clip resample(ClipBuilder &clips, const std::string &name, Clip clip) const {
    const std::string conv = name + ".resample.1", inTime = name + ".time_conv";
    const ClipKernel kernel = clips.kernel(conv, channelsOfClip(clip), std::nullopt, 3);
    if (!isDecoder()) {
      clip = clips.conv(conv, clip, kernel, {.stride = 2, .before = 0});
      return tensors_.hasModule(inTime) ? halveFrames(clips, inTime, clip) : clip;
    }
    if (tensors_.hasModule(inTime))
      clip = doubleFrames(clips, inTime, clip);
    return clips.conv(conv, upsample(clips, name + ".resample.0", clip), kernel);
  }

  static Clip upsample(ClipBuilder &clips, const std::string &name, const Clip &clip) {
    return eachFrame(clip, [&](mlir::Value frame) { return clips.layers().upsample(name, frame); });
  }

  Clip stage(ClipBuilder &clips, const std::string &name, const Clip &clip) const {
    if (tensors_.hasModule(name + ".resample"))
      return resample(clips, name, clip);
    return tensors_.hasModule(name + ".to_qkv") ? attention(clips, name, clip)
                                                : resnet(clips, name, clip);
  }

  /// Repeats each channel as often as it takes to fill a block for each pixel.
  static Clip enlargingShortcut(ClipBuilder &clips, const std::string &name, const Clip &input,
                                int64_t outputs, ClipBlock block) {
    const int64_t inputs = channelsOfClip(input), repeats = outputs * block.size() / inputs;
    if (repeats * inputs != outputs * block.size())
      throw Error("'{}' cannot spread {} channels over {}", name, inputs, outputs * block.size());
    std::vector<Clip> phases;
    for (int64_t frame = 0; frame < block.frames; ++frame) {
      const bool lacksFirst = clips.startsClip() && frame + 1 < block.frames;
      const Clip clip(input.begin() + (lacksFirst ? 1 : 0), input.end());
      std::vector<int64_t> sources = channelsOfFrame(outputs * block.size(), block, frame);
      for (int64_t &source : sources)
        source /= repeats;
      phases.push_back(
          inputs == outputs
              ? upsample(clips, name, clip)
              : clips.depthToSpace(name + ".shuffle",
                                   clips.conv(name, clip, ClipKernel::selecting(inputs, sources)),
                                   block.side));
    }
    return interleaved(phases);
  }

  static Clip shrinkingShortcut(ClipBuilder &clips, const std::string &name, const Clip &input,
                                int64_t outputs, ClipBlock block) {
    if (block.size() == 1 && outputs == channelsOfClip(input))
      return input;
    const TimeForm time{.taps = block.frames, .stride = block.frames, .before = block.frames - 1};
    return clips.conv(name, clips.windows(name, input, time),
                      ClipKernel::averaging(channelsOfClip(input), outputs, block),
                      {.stride = block.side, .before = 0, .after = 0});
  }

  Clip blocks(ClipBuilder &clips, Clip clip) const {
    for (const Block &block : blocks_) {
      const Clip input = clip;
      for (const std::string &name : block.stages)
        clip = stage(clips, name, clip);
      if (!block.hasShortcut)
        continue;
      const ClipBlock change{enlargementOfDoublings(countStagesWith(".time_conv", block)),
                             enlargementOfDoublings(countStagesWith(".resample", block))};
      if (change.frames > 2 || change.side > 2)
        throw Error("'{}' has more than one resampler", block.name);
      const auto shortcut = isDecoder() ? enlargingShortcut : shrinkingShortcut;
      clip = clips.add(
          block.name + ".add", clip,
          shortcut(clips, block.name + ".avg_shortcut", input, channelsOfClip(clip), change));
    }
    return clip;
  }

  Clip middle(ClipBuilder &clips, const Clip &input) const {
    const Clip clip = resnet(clips, root_ + spelling_.middle[0], input);
    return resnet(clips, root_ + spelling_.middle[2],
                  attention(clips, root_ + spelling_.middle[1], clip));
  }

  Clip head(ClipBuilder &clips, const Clip &clip) const {
    return causalConv(clips, root_ + spelling_.lastConv,
                      normAndSilu(clips, root_ + spelling_.lastNorm, clip));
  }

  Clip decode(ClipBuilder &clips, const Clip &latent) const {
    Clip clip = projection(clips, spelling_.postQuantConv, latent);
    clip = middle(clips, causalConv(clips, root_ + spelling_.firstConv, clip));
    clip = eachFrame(head(clips, blocks(clips, clip)), [&](mlir::Value frame) {
      return clips.layers().node(root_ + "clamp", "Clip").clip(frame, -1, 1);
    });
    return clips.fromPatches(root_ + "unpatchify", clip, patch_);
  }

  Clip encode(ClipBuilder &clips, const Clip &pictures) const {
    Clip clip = clips.toPatches(root_ + "patchify", pictures, patch_);
    clip = blocks(clips, causalConv(clips, root_ + spelling_.firstConv, clip));
    clip = head(clips, middle(clips, clip));
    const ClipKernel kernel = clips.kernel(spelling_.quantConv, channelsOfClip(clip), 1, 1);
    if (kernel.outputs() % 2 != 0)
      throw Error("'{}' gives {} channels, which are no means and variances", spelling_.quantConv,
                  kernel.outputs());
    return clips.conv(spelling_.quantConv, clip,
                      part_ == VaePart::Encoder ? kernel.withOutputs(0, latentChannels()) : kernel);
  }

  const VaeTensors &tensors_;
  const VaeConfig &config_;
  VaePart part_;
  std::string root_;
  const WanSpelling &spelling_;
  int64_t patch_;
  std::vector<Block> blocks_;
};

} // namespace

std::unique_ptr<Architecture> findWanAutoencoder(const VaeTensors &tensors, const VaeConfig &config,
                                                 VaePart part) {
  for (const std::string root : {"decoder.", "encoder."})
    if (tensors.has(root + "middle.0.residual.0.gamma") ||
        tensors.has(root + "mid_block.resnets.0.norm1.gamma"))
      return std::make_unique<WanAutoencoder>(tensors, config, part);
  return nullptr;
}

} // namespace npuvae::importer
