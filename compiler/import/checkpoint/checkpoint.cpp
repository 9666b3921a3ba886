#include "compiler/import/checkpoint/checkpoint.h"

#include "compiler/dialect/nn/ports.h"
#include "compiler/import/checkpoint/latent_scalings.h"
#include "compiler/import/imported_model.h"
#include "support/integer_math.h"
#include "support/limits.h"

namespace npuvae::importer {
namespace {

constexpr int64_t kMaxLevels = 8;

/// These share many names with the architectures that are read, so they are looked for first.
void refuseOtherArchitectures(const VaeTensors &tensors, const VaeConfig &config) {
  constexpr std::string_view kRemedy =
      "npuvae reads the checkpoints of SD, SDXL, SD3, FLUX.1, FLUX.2 and TAESD";
  for (const auto &[name, tensor] : tensors.all()) {
    if (!name.starts_with("decoder.") && !name.starts_with("encoder."))
      continue;
    if (tensor.shape.size() == 5)
      throw Error("'{:.200}' convolves over time, as the VAEs of Wan, Qwen-Image and LTX-Video "
                  "do; {}",
                  tensors.storedName(name), kRemedy);
    if (llvm::StringRef(name).contains("inverted"))
      throw Error("'{:.200}' is a layer of DC-AE; {}", tensors.storedName(name), kRemedy);
  }
  const std::string type = config.find("_class_name", stringAt).value_or("AutoencoderKL");
  if (type != "AutoencoderKL" && type != "AutoencoderKLFlux2" && type != "AutoencoderTiny")
    throw Error("its config is that of the class {:.60}; {}", type, kRemedy);
}

std::unique_ptr<Architecture> findArchitecture(const VaeTensors &tensors, const VaeConfig &config,
                                               meta::VaePart part) {
  refuseOtherArchitectures(tensors, config);
  std::unique_ptr<Architecture> found = findAutoencoderKl(tensors, config, part);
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

int64_t enlargementOf(const Architecture &architecture) {
  return int64_t{1} << (architecture.levels() - 1);
}

struct PortNames {
  const char *input;
  const char *output;
};

Shape inputShapeFor(const ShapeRequest &request, const Architecture &architecture, bool isDecoder,
                    std::string_view name) {
  const int64_t channels = architecture.inputChannels();
  if (request.inputShapes.empty()) {
    if (!request.pictureSize)
      throw Error("a checkpoint has no size of its own; give --size or --input-shape");
    const auto [width, height] = *request.pictureSize;
    const int64_t factor = isDecoder ? enlargementOf(architecture) : 1;
    if (width % factor != 0 || height % factor != 0)
      throw Error("it makes {0}x{0} pixels of each latent pixel, so it cannot make {1}x{2}; try "
                  "{3}x{4}",
                  factor, width, height, roundUp(width, factor), roundUp(height, factor));
    return {1, channels, height / factor, width / factor};
  }
  const InputShape &given = request.inputShapes.front();
  if (request.inputShapes.size() > 1 || given.name.value_or(std::string(name)) != name)
    throw Error("it has only the input '{}'", name);
  if (given.shape.size() != 4 || given.shape[1] != channels)
    throw Error("it takes a {} of batch x {} x height x width, not {}{}", name, channels,
                fmt::join(given.shape, "x"),
                given.shape.size() == 4 && given.shape[1] == 4 * channels && isDecoder
                    ? "; if those are FLUX.2's patches, give --scaled"
                    : "");
  return given.shape;
}

} // namespace

struct Checkpoint::Contents {
  CheckpointFiles files;
  VaeTensors tensors{files.tensors};
  std::unique_ptr<Architecture> architecture;
};

Checkpoint::Checkpoint(std::filesystem::path path, meta::VaePart part)
    : path_(std::move(path)), part_(part) {
  auto contents = std::make_unique<Contents>(Contents{openCheckpointFiles(path_)});
  contents->architecture = within("cannot use " + path_.string(), [&] {
    return findArchitecture(contents->tensors, contents->files.config, part);
  });
  contents_ = std::move(contents);
}

Checkpoint::~Checkpoint() = default;

ImportedModel Checkpoint::build(const ShapeRequest &shapes, mlir::MLIRContext &context) const {
  const Architecture &architecture = *contents_->architecture;
  const bool isDecoder = part_ == meta::VaePart::Decoder;
  const PortNames ports =
      isDecoder ? PortNames{"latent", "picture"} : PortNames{"picture", "latent"};
  return within("cannot use " + name(), [&] {
    const Shape shape = inputShapeFor(shapes, architecture, isDecoder, ports.input);
    if (std::ranges::min(shape) < 1 || std::ranges::max(shape) > limits::kInputExtent)
      throw Error("the input's shape is {}, and an axis has 1 to {} elements",
                  fmt::join(shape, "x"), limits::kInputExtent);
    checkExtents(shape);

    mlir::OpBuilder builder(&context);
    ImportedModel model{mlir::ModuleOp::create(builder.getUnknownLoc())};
    builder.setInsertionPointToEnd(model.module->getBody());
    auto function =
        mlir::func::FuncOp::create(builder, builder.getUnknownLoc(), "decoder",
                                   builder.getFunctionType({nn::tensorType(&context, shape)}, {}));
    builder.setInsertionPointToEnd(function.addEntryBlock());
    mlir::Value input = function.getArgument(0);
    input.setLoc(mlir::NameLoc::get(builder.getStringAttr(ports.input)));

    LayerBuilder layers(builder, contents_->tensors);
    const Tensor image =
        architecture.build(layers, layers.transpose(ports.input, input, compiler::kToChannelsLast));
    contents_->tensors.requireNoneLeftOver(layers.usedTensors(), architecture.otherModules());
    const auto output =
        std::get<mlir::Value>(layers.transpose(ports.output, image, compiler::kToChannelsFirst));

    mlir::func::ReturnOp::create(builder, output.getLoc(), output);
    function.setType(builder.getFunctionType({input.getType()}, {output.getType()}));
    function.setArgAttr(0, nn::kPortName, builder.getStringAttr(ports.input));
    function.setResultAttr(0, nn::kPortName, builder.getStringAttr(ports.output));
    model.opOfNode = layers.opOfNode();
    return model;
  });
}

meta::VaeConventions Checkpoint::conventions(const std::optional<std::string> &family) const {
  return within(name(), [&] {
    meta::VaeConventions conventions{
        part_, "-1..1", findScalings(contents_->files, *contents_->architecture, family)};
    for (const meta::LatentScaling &scaling : conventions.scalings)
      scaling.validate();
    return conventions;
  });
}

int64_t Checkpoint::latentChannels() const {
  return within(name(), [&] { return contents_->architecture->latentChannels(); });
}

int64_t Checkpoint::enlargement() const {
  return enlargementOf(*contents_->architecture);
}

std::vector<std::filesystem::path> Checkpoint::files() const {
  return contents_->files.paths;
}

} // namespace npuvae::importer
