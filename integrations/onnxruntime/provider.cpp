#include "integrations/onnxruntime/provider.h"

#include <utility>

namespace npuvae::ort {
namespace {

/// The node that stands for the graph.
struct FusedNode : OrtNodeComputeInfo {
  explicit FusedNode(std::unique_ptr<TakenModel> taken)
      : OrtNodeComputeInfo{ORT_API_VERSION}, model(std::move(taken)) {
    CreateState = [](OrtNodeComputeInfo *self, OrtNodeComputeContext *, void **state) {
      return statusOf([&] { *state = static_cast<FusedNode *>(self)->model.get(); });
    };
    Compute = [](OrtNodeComputeInfo *, void *state, OrtKernelContext *context) {
      return statusOf([&] { static_cast<TakenModel *>(state)->run(Ort::KernelContext(context)); });
    };
    ReleaseState = [](OrtNodeComputeInfo *, void *) {};
  }

  std::unique_ptr<TakenModel> model;
};

void requireUnclaimed(const std::vector<Ort::ConstNode> &nodes) {
  for (const Ort::ConstNode &node : nodes)
    if (const std::string owner = node.GetEpName(); !owner.empty())
      throw Declined(owner + " has taken '" + node.GetName() + "'; put " + kProviderName +
                     " before it");
}

} // namespace

Provider::Provider(VaeOpenOptions options, const OrtLogger *logger)
    : OrtEp{ORT_API_VERSION}, options_(std::move(options)), logger_(logger) {
  GetName = [](const OrtEp *) noexcept { return kProviderName; };
  GetCapability = [](OrtEp *self, const OrtGraph *graph, OrtEpGraphSupportInfo *claims) noexcept {
    return statusOf([&] { static_cast<Provider *>(self)->claim(Ort::ConstGraph(graph), claims); });
  };
  Compile = [](OrtEp *self, const OrtGraph **, const OrtNode **, size_t count,
               OrtNodeComputeInfo **nodes, OrtNode **) noexcept {
    return statusOf([&] {
      for (OrtNodeComputeInfo *&node : std::span(nodes, count))
        node = static_cast<Provider *>(self)->handOver();
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp *, OrtNodeComputeInfo **nodes, size_t count) noexcept {
    for (OrtNodeComputeInfo *node : std::span(nodes, count))
      delete static_cast<FusedNode *>(node);
  };
}

void Provider::claim(const Ort::ConstGraph &graph, OrtEpGraphSupportInfo *claims) {
  const std::vector<Ort::ConstNode> nodes = graph.GetNodes();
  // The body of an If or a Loop is judged with the graph around it.
  if (nodes.empty() || graph.GetParentNode() || nodes[0].GetEpName() == kProviderName)
    return;
  failure_ = nullptr;
  try {
    requireUnclaimed(nodes);
    claimed_ = std::make_unique<TakenModel>(graph, options_, logger_);
  } catch (const Declined &reason) {
    if (std::exchange(reportedReason_, reason.what()) != reason.what())
      tell(logger_, ORT_LOGGING_LEVEL_WARNING,
           "npuvae leaves the model to ONNX Runtime: " + reportedReason_);
    return;
  } catch (const std::exception &) {
    // ONNX Runtime would answer a failure here by falling back, but one in Compile ends the
    // session.
    failure_ = std::current_exception();
  }
  const std::vector<const OrtNode *> all(nodes.begin(), nodes.end());
  const OrtNodeFusionOptions fusion{.ort_version_supported = ORT_API_VERSION,
                                    .drop_constant_initializers = true};
  Ort::ThrowOnError(
      Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(claims, all.data(), all.size(), &fusion));
}

OrtNodeComputeInfo *Provider::handOver() {
  if (failure_)
    std::rethrow_exception(failure_);
  if (!claimed_)
    throw std::logic_error("ONNX Runtime asks npuvae to compile a graph that it did not claim");
  return new FusedNode(std::move(claimed_));
}

} // namespace npuvae::ort
