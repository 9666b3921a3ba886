#include "integrations/onnxruntime/taken_model.h"

#include "integrations/onnxruntime/graph_to_onnx.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <numeric>

namespace npuvae::ort {
namespace {

/// It is the commonest latent's height and width, and every encoder's stride divides it.
constexpr int64_t kTrialExtent = 64;

/// Calls `work` with a zero of the C++ type, or says that there is none.
template <typename Work>
bool withFloatType(ONNXTensorElementDataType type, const Work &work) {
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT)
    work(float());
  else if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16)
    work(Ort::Float16_t());
  else if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16)
    work(Ort::BFloat16_t());
  else
    return false;
  return true;
}

Ort::ConstTensorTypeAndShapeInfo onlyPort(const std::vector<Ort::ConstValueInfo> &ports,
                                          const std::string &role) {
  if (ports.size() != 1)
    throw Declined("it has " + std::to_string(ports.size()) + " " + role + "s, not one");
  const Ort::ConstTypeInfo type = ports[0].TypeInfo();
  if (type.GetONNXType() != ONNX_TYPE_TENSOR ||
      !withFloatType(type.GetTensorTypeAndShapeInfo().GetElementType(), [](auto) {}))
    throw Declined("its " + role + " '" + ports[0].GetName() +
                   "' is not a tensor of float32, float16 or bfloat16");
  return type.GetTensorTypeAndShapeInfo();
}

/// Nothing if there is no convolution, or if its weights are not known.
std::optional<int64_t> firstConvolutionsChannels(const Ort::ConstGraph &graph) {
  for (const Ort::ConstNode &node : graph.GetNodes()) {
    if (!node.GetOperatorType().ends_with("Conv"))
      continue;
    const std::vector<Ort::ConstValueInfo> inputs = node.GetInputs();
    if (inputs.size() < 2 || !inputs[1] || !inputs[1].IsConstantInitializer())
      break;
    const std::vector<int64_t> shape = inputs[1].TypeInfo().GetTensorTypeAndShapeInfo().GetShape();
    int64_t groups = 1;
    if (Ort::ConstOpAttr group; node.GetAttributeByName("group", group).IsOK() && group)
      Ort::ThrowOnError(group.GetValue(groups));
    return groups * (node.GetOperatorType() == "NhwcConv" ? shape.back() : shape.at(1));
  }
  return std::nullopt;
}

/// An axis that is dynamic has a negative extent in `shape`.
std::vector<int64_t> trialShape(std::vector<int64_t> shape, const Ort::ConstGraph &graph) {
  if (shape.size() != 4)
    throw Declined("its input is not declared with four axes");
  if (shape[0] < 0)
    shape[0] = 1;
  const std::optional<int64_t> channels = firstConvolutionsChannels(graph);
  if (shape[1] < 0 && channels && shape[3] != channels)
    shape[1] = *channels;
  std::ranges::replace_if(shape, [](int64_t extent) { return extent < 0; }, kTrialExtent);
  return shape;
}

std::string identityOf(std::string_view onnx) {
  const XXH128_hash_t hash = XXH3_128bits(onnx.data(), onnx.size());
  return "onnxruntime " + std::to_string(hash.high64) + " " + std::to_string(hash.low64);
}

Array toArray(const Ort::ConstValue &tensor) {
  const Ort::TensorTypeAndShapeInfo info = tensor.GetTensorTypeAndShapeInfo();
  Array array{info.GetShape(), std::vector<float>(info.GetElementCount())};
  withFloatType(info.GetElementType(), [&]<typename Float>(Float) {
    const std::span values(tensor.GetTensorData<Float>(), array.values.size());
    std::ranges::transform(values, array.values.begin(),
                           [](Float value) { return static_cast<float>(value); });
  });
  return array;
}

} // namespace

TakenModel::TakenModel(const Ort::ConstGraph &graph, VaeOpenOptions options,
                       const Ort::Logger &logger)
    : logger_(logger), outputType_(onlyPort(graph.GetOutputs(), "output").GetElementType()) {
  const std::vector<int64_t> shape =
      trialShape(onlyPort(variableInputs(graph), "input").GetShape(), graph);
  {
    const std::string onnx = toOnnx(graph);
    options.identity = identityOf(onnx);
    vae_ = std::make_unique<Vae>(file_.emplace(onnx).path(), options);
  }
  tryOut(shape);
  reportLatestCall();
  tell(logger_, ORT_LOGGING_LEVEL_INFO,
       "npuvae takes the model, on its back end " + std::string(nameOf(vae_->backend())));
}

void TakenModel::tryOut(const std::vector<int64_t> &shape) {
  const int64_t count = std::reduce(shape.begin(), shape.end(), int64_t(1), std::multiplies());
  // A decode that is stopped from the start compiles and loads, but computes nothing.
  std::stop_source stopped;
  stopped.request_stop();
  try {
    vae_->decode({shape, std::vector<float>(count)}, LatentForm::Own,
                 {.stopToken = stopped.get_token()});
  } catch (const Exception &failure) {
    if (failure.status() == Status::CompileFailed || failure.status() == Status::InvalidArgument)
      throw Declined(failure.what());
    if (failure.status() != Status::Cancelled)
      throw;
  }
}

void TakenModel::run(const Ort::KernelContext &context) {
  const Array input = toArray(context.GetInput(0));
  const std::scoped_lock lock(turn_);
  const Array result = vae_->decode(input);
  reportLatestCall();
  Ort::UnownedValue output = context.GetOutput(0, result.shape);
  withFloatType(outputType_, [&]<typename Float>(Float) {
    std::ranges::transform(result.values, output.GetTensorMutableData<Float>(),
                           [](float value) { return Float(value); });
  });
}

void TakenModel::reportLatestCall() {
  if (const std::string warnings = vae_->warnings(); !warnings.empty())
    tell(logger_, ORT_LOGGING_LEVEL_WARNING, warnings);
  const std::string fallback = vae_->fallbackReason();
  if (!fallback.empty() && fallback != reportedFallback_)
    tell(logger_, ORT_LOGGING_LEVEL_WARNING, "the NPU is not used: " + fallback);
  reportedFallback_ = fallback;
}

} // namespace npuvae::ort
