#include "compiler/import/checkpoint/checkpoint.h"

#include "compiler/dialect/nn/ports.h"
#include "compiler/dialect/nn/video.h"
#include "compiler/import/checkpoint/checkpoint_shapes.h"
#include "compiler/import/checkpoint/latent_scalings.h"
#include "compiler/import/imported_model.h"

namespace npuvae::importer {
namespace {

constexpr int64_t kMaxLevels = 8;

/// These share many names with the architectures that are read, so they are looked for first.
void refuseOtherArchitectures(const VaeTensors &tensors, const VaeConfig &config) {
  constexpr std::string_view kRemedy = "npuvae reads the checkpoints of SD, SDXL, SD3, FLUX.1, "
                                       "FLUX.2, TAESD, DC-AE, Qwen-Image, Wan and LTX-Video";
  for (const auto &[name, tensor] : tensors.all()) {
    if (!name.starts_with("decoder.") && !name.starts_with("encoder."))
      continue;
    if (tensor.shape.size() == 5)
      throw Error("'{:.200}' convolves over time in a VAE of another kind; {}",
                  tensors.storedName(name), kRemedy);
  }
  const std::string type = config.find("_class_name", stringAt).value_or("AutoencoderKL");
  if (type != "AutoencoderKL" && type != "AutoencoderKLFlux2" && type != "AutoencoderTiny")
    throw Error("its config is that of the class {:.60}; {}", type, kRemedy);
}

std::unique_ptr<Architecture> findVideoArchitecture(const VaeTensors &tensors,
                                                    const VaeConfig &config, meta::VaePart part,
                                                    double timestep) {
  const std::optional<std::string> type = config.find("_class_name", stringAt);
  std::unique_ptr<Architecture> found;
  if (!type || type == "AutoencoderKLWan" || type == "AutoencoderKLQwenImage")
    found = findWanAutoencoder(tensors, config, part);
  if (!found && (!type || type == "AutoencoderKLLTXVideo"))
    found = findLtxAutoencoder(tensors, config, part, timestep);
  return found;
}

std::unique_ptr<Architecture> findArchitecture(const VaeTensors &tensors, const VaeConfig &config,
                                               meta::VaePart part, double timestep) {
  std::unique_ptr<Architecture> found = findVideoArchitecture(tensors, config, part, timestep);
  if (!found)
    found = findDcAutoencoder(tensors, config, part);
  if (!found) {
    refuseOtherArchitectures(tensors, config);
    found = findAutoencoderKl(tensors, config, part);
  }
  if (!found)
    found = findTinyAutoencoder(tensors, config, part);
  if (!found)
    throw Error("it holds no VAE that npuvae knows{}; if it is a diffusion model alone or a LoRA, "
                "give the file of its VAE",
                tensors.all().empty()
                    ? ""
                    : fmt::format(", but tensors such as '{:.200}'",
                                  tensors.storedName(tensors.all().begin()->first)));
  found->inputChannels();
  if (const int64_t levels = found->levels(); levels < 1 || levels > kMaxLevels)
    throw Error("it has {} levels of resolution, and a VAE has 1 to {}", levels, kMaxLevels);
  return found;
}

void checkVideoOptions(const std::optional<meta::VideoConventions> &video,
                       const VideoOptions &options) {
  if (options.step != meta::ClipStep::Whole && !(video && video->streams))
    throw Error("it {}, so it has no steps; leave out --step",
                video ? "looks at later frames" : "is a VAE of pictures");
  if (options.timestep && !(video && video->timestep))
    throw Error("this part of it takes no timestep");
  if (const double timestep = options.timestep.value_or(0); !(timestep >= 0 && timestep <= 1))
    throw Error("the timestep is {}; it must be from 0 to 1", timestep);
}

void returnOutputs(mlir::func::FuncOp function, llvm::ArrayRef<NamedValue> outputs,
                   mlir::OpBuilder &builder) {
  const auto values = llvm::map_to_vector(outputs, std::mem_fn(&NamedValue::value));
  mlir::func::ReturnOp::create(builder, values.front().getLoc(), values);
  function.setType(
      builder.getFunctionType(function.getArgumentTypes(), mlir::ValueRange(values).getTypes()));
  for (const auto [index, output] : llvm::enumerate(outputs))
    function.setResultAttr(index, nn::kPortName, builder.getStringAttr(output.name));
}

} // namespace

struct Checkpoint::Contents {
  CheckpointFiles files;
  VaeTensors tensors{files.tensors};
  std::unique_ptr<Architecture> architecture;
};

Checkpoint::Checkpoint(std::filesystem::path path, meta::VaePart part, const VideoOptions &video)
    : path_(std::move(path)), part_(part), step_(video.step) {
  auto contents = std::make_unique<Contents>(Contents{openCheckpointFiles(path_)});
  contents->architecture = within("cannot use " + path_.string(), [&] {
    std::unique_ptr<Architecture> found = findArchitecture(
        contents->tensors, contents->files.config, part, video.timestep.value_or(0));
    checkVideoOptions(found->video(), video);
    return found;
  });
  contents_ = std::move(contents);
}

Checkpoint::~Checkpoint() = default;

ImportedModel Checkpoint::build(const ShapeRequest &shapes, mlir::MLIRContext &context) const {
  const Architecture &architecture = *contents_->architecture;
  const bool isDecoder = part_ == meta::VaePart::Decoder;
  const std::string inputName = isDecoder ? "latent" : "picture";
  const std::string outputName = isDecoder ? "picture" : "latent";
  return within("cannot use " + name(), [&] {
    const Shape shape = inputShapeFor(shapes, architecture, part_, step_, inputName);

    mlir::OpBuilder builder(&context);
    ImportedModel model{.module = mlir::ModuleOp::create(builder.getUnknownLoc()),
                        .hasRequestedShapes = true};
    builder.setInsertionPointToEnd(model.module->getBody());
    auto function = mlir::func::FuncOp::create(builder, builder.getUnknownLoc(), "decoder",
                                               builder.getFunctionType({}, {}));
    builder.setInsertionPointToEnd(function.addEntryBlock());
    LayerBuilder layers(builder, contents_->tensors);
    ClipBuilder clips(layers, function, step_);

    const Clip clip = architecture.buildClip(
        clips, clips.framesOfPort(inputName, addInput(function, inputName, shape)));
    contents_->tensors.requireNoneLeftOver(layers.usedTensors(), architecture.otherModules());

    std::vector<NamedValue> outputs = {
        {outputName, clips.portOfFrames(outputName, clip, shape.size() == nn::kVideoRank)}};
    for (const NamedValue &kept : clips.keptFrames()) {
      outputs.push_back(kept);
      if (step_ == meta::ClipStep::Later)
        model.state.push_back(kept.name);
    }
    returnOutputs(function, outputs, builder);
    model.opOfNode = layers.opOfNode();
    return model;
  });
}

meta::VaeConventions Checkpoint::conventions(const std::optional<std::string> &family) const {
  return within(name(), [&] {
    meta::VaeConventions conventions{
        part_, "-1..1", findScalings(contents_->files, *contents_->architecture, family),
        contents_->architecture->video()};
    if (conventions.video)
      conventions.video->step = step_;
    for (const meta::LatentScaling &scaling : conventions.scalings)
      scaling.validate();
    return conventions;
  });
}

int64_t Checkpoint::latentChannels() const {
  return within(name(), [&] { return contents_->architecture->latentChannels(); });
}

int64_t Checkpoint::enlargement() const {
  return contents_->architecture->enlargement();
}

std::vector<std::filesystem::path> Checkpoint::files() const {
  return contents_->files.paths;
}

} // namespace npuvae::importer
