#include "compiler/import/checkpoint/architecture.h"
#include "compiler/import/checkpoint/timestep_embedding.h"

#include <bit>

namespace npuvae::importer {
namespace {

using meta::VaePart;

/// How one code base names the modules.
struct LtxSpelling {
  /// These two lie below "decoder.".
  const char *lastEmbedder;
  const char *lastTable;
  /// A block's list, and then two members of a resnet.
  const char *resnets;
  const char *shortcutNorm;
  const char *shortcut;
  /// The latent's statistics.
  const char *means;
  const char *deviations;
};

constexpr LtxSpelling kDiffusersLtxSpelling = {
    "time_embedder",       "scale_shift_table", ".resnets",   ".norm3",
    ".conv_shortcut.conv", "latents_mean",      "latents_std"};
/// That of Lightricks' own code, which single files have.
constexpr LtxSpelling kOriginalLtxSpelling = {"last_time_embedder",
                                              "last_scale_shift_table",
                                              ".res_blocks",
                                              ".norm3.norm",
                                              ".conv_shortcut",
                                              "per_channel_statistics.mean-of-means",
                                              "per_channel_statistics.std-of-means"};

class LtxAutoencoder final : public Architecture {
public:
  LtxAutoencoder(const VaeTensors &tensors, const VaeConfig &config, VaePart part, double timestep)
      : tensors_(tensors), config_(config), part_(part), timestep_(timestep),
        root_(isDecoder() ? "decoder." : "encoder."),
        isOriginal_(!tensors.hasModule(root_ + "mid_block")),
        spelling_(isOriginal_ ? kOriginalLtxSpelling : kDiffusersLtxSpelling),
        patch_(patchSideOf(config, pictureSideChannels(), /*unlessConfigured=*/4)),
        isCausal_(config.find(isDecoder() ? "decoder_causal" : "encoder_causal", flagAt)
                      .value_or(!isDecoder())) {
    config.requireOneOf("patch_size_t", {1});
    refuseRelatives();
    if (isOriginal_)
      followOwnConfig(VaeConfig::inHeaderOf(tensors.all().begin()->second.file));
    for (const std::string &name : listStages())
      stages_.push_back({name, kindOf(name)});
    for (size_t index = 0; index < stages_.size(); ++index)
      stages_[index].change = changeOf(index);
    requireAllResnets();
  }

  int64_t inputChannels() const override {
    return isDecoder() ? latentChannels() : pictureSideChannels() / (patch_ * patch_);
  }

  /// The encoder's last channel is the variance of all the others.
  int64_t latentChannels() const override {
    return isDecoder() ? shapeOfWeights(root_ + "conv_in")[1]
                       : shapeOfWeights(root_ + "conv_out")[0] - 1;
  }

  int64_t levels() const override {
    return std::bit_width<uint64_t>(patch_) + countDoublings(&ClipBlock::side);
  }

  std::optional<meta::VideoConventions> video() const override {
    return {{.enlargement = enlargementOfDoublings(countDoublings(&ClipBlock::frames)),
             .streams = isCausal_,
             .timestep = takesTimestep() ? std::optional(timestep_) : std::nullopt}};
  }

  Clip buildClip(ClipBuilder &clips, const Clip &input) const override {
    // These lie outside all modules, and `fixedScaling` reads them.
    for (const char *name : {spelling_.means, spelling_.deviations})
      clips.layers().take(name, {latentChannels()});

    Clip clip = isDecoder() ? input : clips.toPatches(root_ + "patchify", input, patch_);
    clip = conv(clips, root_ + "conv_in", clip);
    for (const Stage &each : stages_)
      clip = stage(clips, each, clip);
    return isDecoder() ? lastOfDecoder(clips, clip) : lastOfEncoder(clips, clip);
  }

  std::vector<std::string> otherModules() const override {
    return {isDecoder() ? "encoder" : "decoder", "per_channel_statistics"};
  }

  std::optional<meta::LatentScaling> fixedScaling() const override {
    const double scale = config_.find("scaling_factor", numberAt).value_or(1);
    const std::vector<float> means = tensors_.read(spelling_.means, {latentChannels()});
    meta::LatentScaling scaling{"ltx", {}, {means.begin(), means.end()}};
    for (const float deviation : tensors_.read(spelling_.deviations, {latentChannels()}))
      scaling.scale.push_back(scale / deviation);
    return scaling;
  }

private:
  enum class Kind : uint8_t {
    Resnets,
    /// One alone, which changes the width.
    Resnet,
    StridedConv,
    /// A convolution, and a move between its channels and blocks of pixels.
    Shuffle,
  };

  struct Stage {
    std::string name;
    Kind kind;
    /// What one pixel becomes in a decoder, or is made from in an encoder.
    ClipBlock change = {1, 1};
  };

  static constexpr float kRmsEpsilon = 1e-8F;
  static constexpr ClipBlock kCube = {2, 2};

  bool isDecoder() const { return part_ == VaePart::Decoder; }

  bool takesTimestep() const { return isDecoder() && tensors_.has(root_ + spelling_.lastTable); }

  const Shape &shapeOfWeights(const std::string &conv) const {
    return tensors_.shapeOf(conv + ".conv.weight", 5);
  }

  int64_t pictureSideChannels() const {
    return isDecoder() ? shapeOfWeights(root_ + "conv_out")[0]
                       : shapeOfWeights(root_ + "conv_in")[1];
  }

  void refuseRelatives() const {
    for (const auto &[name, tensor] : tensors_.all())
      if (name.starts_with(root_) && name.ends_with(".per_channel_scale1"))
        throw Error("'{:.200}' adds noise inside the decoder, as that of LTX-Video 0.9.1 does; "
                    "npuvae reads those of 0.9.0, and of 0.9.5 and later",
                    tensors_.storedName(name));
    // LTX-2 pads in another way, and only its lack of a timestep tells its file from 0.9.5's.
    if (isOriginal_ && tensors_.hasModule("encoder.down_blocks.1.conv.conv") &&
        tensors_.hasModule("decoder") && !tensors_.has("decoder.last_scale_shift_table"))
      throw Error("it has the layers of LTX-2's VAE, which npuvae does not read");
  }

  /// These two choices leave no trace in the tensors.
  void followOwnConfig(const VaeConfig &own) {
    constexpr const char *kPadding = "spatial_padding_mode";
    own.requireOneOf(kPadding, {"zeros", "reflect", "replicate"});
    if (const std::string mode = own.find(kPadding, stringAt).value_or("zeros"); mode != "zeros")
      border_ = mode == "reflect" ? Border::Reflected : Border::Repeated;
    if (isDecoder())
      isCausal_ = own.find("causal_decoder", flagAt).value_or(isCausal_);
  }

  /// The original code has one list of them, which diffusers gathers into blocks.
  std::vector<std::string> listStages() const {
    auto blocks = tensors_.modulesIn(root_ + (isDecoder() ? "up_blocks" : "down_blocks"));
    if (isOriginal_)
      return blocks;
    std::vector<std::string> names;
    for (const std::string &block : blocks)
      for (const char *member : isDecoder() ? std::array{".conv_in", ".upsamplers.0", ""}
                                            : std::array{"", ".downsamplers.0", ".conv_out"})
        if (tensors_.hasModule(block + (*member ? member : spelling_.resnets)))
          names.push_back(block + member);
    names.insert(isDecoder() ? names.begin() : names.end(), root_ + "mid_block");
    return names;
  }

  Kind kindOf(const std::string &name) const {
    if (tensors_.hasModule(name + spelling_.resnets))
      return Kind::Resnets;
    if (!tensors_.hasModule(name + ".conv"))
      return Kind::Resnet;
    return isDecoder() || tensors_.hasModule(name + ".conv.conv") ? Kind::Shuffle
                                                                  : Kind::StridedConv;
  }

  ClipBlock changeOf(size_t index) const {
    const Stage &stage = stages_[index];
    if (stage.kind == Kind::Resnets || stage.kind == Kind::Resnet)
      return {1, 1};
    if (isDecoder() || stage.kind == Kind::StridedConv)
      return kCube;
    // The width of the resnets that follow shows how many pixels became one.
    const std::string next = stages_[std::min(index + 1, stages_.size() - 1)].name;
    const int64_t width = shapeOfWeights(next + spelling_.resnets + ".0.conv1")[1];
    const int64_t outputs = shapeOfWeights(stage.name + ".conv")[0];
    for (const ClipBlock block : {ClipBlock{2, 1}, ClipBlock{1, 2}, kCube})
      if (outputs * block.size() == width)
        return block;
    throw Error("'{}' gives {} channels, from which no shuffle makes {}", stage.name, outputs,
                width);
  }

  int64_t countDoublings(int64_t ClipBlock::*extent) const {
    return llvm::count_if(stages_, [&](const Stage &each) { return each.change.*extent > 1; });
  }

  /// The tensors alone would not show that a list has lost its last module.
  void requireAllResnets() const {
    const auto counts =
        config_.find(isDecoder() ? "decoder_layers_per_block" : "layers_per_block", countsAt);
    if (!counts)
      return;
    int64_t found = 0, needed = 0;
    for (const Stage &each : stages_)
      found += tensors_.lengthOf(each.name + spelling_.resnets + '.');
    for (const int64_t count : *counts)
      needed += std::min<int64_t>(count, INT32_MAX);
    requireCount("resnets", found, needed);
  }

  TimeForm timeFormOf(int64_t taps, int64_t stride) const {
    // One that looks ahead takes one frame from before the start, and puts it after the end.
    const int64_t after = isCausal_ ? 0 : 1;
    return {taps, stride, taps - 1 - after, after, /*repeatsEdges=*/true};
  }

  Clip convWith(ClipBuilder &clips, const std::string &name, const Clip &clip,
                const ClipKernel &kernel, ClipBlock stride = {1, 1}) const {
    return clips.conv(name, clips.windows(name, clip, timeFormOf(kernel.frames(), stride.frames)),
                      kernel, {stride.side, 1, 1, border_});
  }

  static ClipKernel kernelOf(ClipBuilder &clips, const std::string &name, const Clip &input) {
    return clips.kernel(name + ".conv", channelsOfClip(input), 3, 3);
  }

  Clip conv(ClipBuilder &clips, const std::string &name, const Clip &clip) const {
    return convWith(clips, name, clip, kernelOf(clips, name, clip));
  }

  Floats embedding(ClipBuilder &clips, const std::string &module, int64_t rows,
                   int64_t channels) const {
    // Pipelines have timesteps from 0 to 1, and the embedder is trained on larger ones.
    const std::string multiplier = root_ + "timestep_scale_multiplier";
    const float factor =
        tensors_.has(multiplier) ? clips.layers().take(multiplier, {}).front() : 1000;
    return embedTimestep(clips.layers(), module, static_cast<float>(timestep_) * factor,
                         rows * channels)
        .reshaped({rows, channels});
  }

  /// The table and the embedding have two rows for each norm: its shift, and its scale less 1.
  static std::vector<ChannelAffine> modulations(ClipBuilder &clips, const std::string &table,
                                                const Floats &embedded) {
    const Shape &shape = embedded.shape();
    const Floats rows =
        zipElements(shape, clips.layers().take(table, shape), embedded, std::plus());
    const auto row = [&](int64_t index) { return rows.sliced(0, index, 1).reshaped({shape[1]}); };
    std::vector<ChannelAffine> affines;
    for (int64_t index = 0; index < shape[0]; index += 2)
      affines.push_back({mapElements(row(index + 1), [](float x) { return 1 + x; }), row(index)});
    return affines;
  }

  static Clip normAndSilu(ClipBuilder &clips, const std::string &name, const Clip &clip,
                          const ChannelAffine &affine) {
    return clips.silu(name + ".silu", clips.rmsNorm(name, clip, kRmsEpsilon, affine));
  }

  Clip resnet(ClipBuilder &clips, const std::string &name, Clip input,
              const std::optional<Floats> &embedded = {}) const {
    const auto affines = embedded ? modulations(clips, name + ".scale_shift_table", *embedded)
                                  : std::vector<ChannelAffine>(2);
    Clip clip =
        conv(clips, name + ".conv1", normAndSilu(clips, name + ".norm1", input, affines[0]));
    clip = conv(clips, name + ".conv2", normAndSilu(clips, name + ".norm2", clip, affines[1]));
    if (const int64_t channels = channelsOfClip(input); channels != channelsOfClip(clip)) {
      const std::string norm = name + spelling_.shortcutNorm, shortcut = name + spelling_.shortcut;
      const double epsilon = config_.find("resnet_norm_eps", numberAt).value_or(1e-6);
      input = clips.layerNorm(norm, input, static_cast<float>(epsilon),
                              {clips.layers().take(norm + ".weight", {channels}),
                               clips.layers().take(norm + ".bias", {channels})});
      input = clips.conv(shortcut, input, clips.kernel(shortcut, channels, 1, 1));
    }
    return clips.add(name + ".add", clip, input);
  }

  Clip resnets(ClipBuilder &clips, const std::string &name, Clip clip) const {
    std::optional<Floats> embedded;
    if (takesTimestep())
      embedded = embedding(clips, name + ".time_embedder", 4, channelsOfClip(clip));
    for (const std::string &each : tensors_.modulesIn(name + spelling_.resnets))
      clip = resnet(clips, each, clip, embedded);
    return clip;
  }

  /// Without a config: the released VAEs have shortcuts just where the width is halved.
  bool hasShortcut(const std::string &upsampler, int64_t inputs, int64_t outputs) const {
    if (!config_.exists() || isOriginal_)
      return outputs < inputs * kCube.size();
    const auto flags = config_.find("upsample_residual", flagsAt).value_or(std::vector<bool>());
    for (size_t block = 0; block < flags.size(); ++block)
      if (upsampler.starts_with(fmt::format("{}up_blocks.{}.", root_, block)))
        return flags[flags.size() - 1 - block];
    return false;
  }

  Clip upsample(ClipBuilder &clips, const std::string &name, const Clip &input) const {
    const std::string conv = name + ".conv";
    const ClipKernel kernel = kernelOf(clips, conv, input);
    const int64_t inputs = channelsOfClip(input);
    if (kernel.outputs() % kCube.size() != 0)
      throw Error("the {} channels of '{}' are no blocks of 2x2x2 pixels", kernel.outputs(), conv);
    const std::vector<Window> windows = clips.windows(conv, input, timeFormOf(3, 1));
    std::vector<Clip> phases;
    for (int64_t frame = 0; frame < kCube.frames; ++frame) {
      // A clip's first frame becomes only one.
      const int64_t skipped = clips.startsClip() && frame == 0 ? 1 : 0;
      std::vector<int64_t> channels = channelsOfFrame(kernel.outputs(), kCube, frame);
      Clip clip = clips.conv(conv, llvm::ArrayRef(windows).drop_front(skipped),
                             kernel.withOutputs(channels), {.border = border_});
      if (hasShortcut(name, inputs, kernel.outputs())) {
        for (int64_t &channel : channels)
          channel %= inputs;
        clip = clips.add(name + ".add", clip,
                         clips.conv(name + ".shortcut", Clip(input.begin() + skipped, input.end()),
                                    ClipKernel::selecting(inputs, channels)));
      }
      phases.push_back(clips.depthToSpace(name + ".shuffle", clip, kCube.side));
    }
    return interleaved(phases);
  }

  Clip downsample(ClipBuilder &clips, const std::string &name, const Clip &input,
                  ClipBlock block) const {
    const std::string conv = name + ".conv", shortcut = name + ".shortcut";
    const ClipKernel kernel = kernelOf(clips, conv, input).gatheringBlocks(block);
    const Clip clip = convWith(clips, conv, input, kernel, block);
    const TimeForm time{block.frames, block.frames, block.frames - 1, 0, /*repeatsEdges=*/true};
    return clips.add(
        name + ".add", clip,
        clips.conv(shortcut, clips.windows(shortcut, input, time),
                   ClipKernel::averaging(channelsOfClip(input), kernel.outputs(), block),
                   {block.side, 0, 0}));
  }

  Clip stage(ClipBuilder &clips, const Stage &stage, const Clip &clip) const {
    const auto &[name, kind, change] = stage;
    if (kind == Kind::Resnets)
      return resnets(clips, name, clip);
    if (kind == Kind::Resnet)
      return resnet(clips, name, clip);
    if (kind == Kind::StridedConv)
      return convWith(clips, name, clip, kernelOf(clips, name, clip), change);
    return isDecoder() ? upsample(clips, name, clip) : downsample(clips, name, clip, change);
  }

  Clip lastOfDecoder(ClipBuilder &clips, Clip clip) const {
    ChannelAffine affine;
    if (takesTimestep())
      affine =
          modulations(clips, root_ + spelling_.lastTable,
                      embedding(clips, root_ + spelling_.lastEmbedder, 2, channelsOfClip(clip)))
              .front();
    clip = conv(clips, root_ + "conv_out", normAndSilu(clips, root_ + "norm_out", clip, affine));
    return clips.fromPatches(root_ + "unpatchify", clip, patch_);
  }

  Clip lastOfEncoder(ClipBuilder &clips, const Clip &clip) const {
    const int64_t means = latentChannels();
    std::vector<int64_t> channels(part_ == VaePart::Encoder ? means : 2 * means, means);
    std::iota(channels.begin(), channels.begin() + means, 0);
    const std::string name = root_ + "conv_out";
    return convWith(clips, name, normAndSilu(clips, root_ + "norm_out", clip, {}),
                    kernelOf(clips, name, clip).withOutputs(channels));
  }

  const VaeTensors &tensors_;
  const VaeConfig &config_;
  VaePart part_;
  double timestep_;
  std::string root_;
  bool isOriginal_;
  const LtxSpelling &spelling_;
  int64_t patch_;
  bool isCausal_;
  Border border_ = Border::Zeros;
  std::vector<Stage> stages_;
};

} // namespace

std::unique_ptr<Architecture> findLtxAutoencoder(const VaeTensors &tensors, const VaeConfig &config,
                                                 VaePart part, double timestep) {
  const bool isLtx = tensors.hasModule("decoder.up_blocks.0.res_blocks") ||
                     tensors.hasModule("encoder.down_blocks.0.res_blocks") ||
                     (tensors.has("latents_mean") && (tensors.hasModule("decoder.conv_in.conv") ||
                                                      tensors.hasModule("encoder.conv_in.conv")));
  return isLtx ? std::make_unique<LtxAutoencoder>(tensors, config, part, timestep) : nullptr;
}

} // namespace npuvae::importer
