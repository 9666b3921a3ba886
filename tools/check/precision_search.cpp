#include "tools/check/precision_search.h"

#include "runtime/cpu/cpu_backend.h"
#include "runtime/sim/cycle_model.h"
#include "runtime/sim/sim_backend.h"
#include "support/error.h"
#include "tools/check/fidelity.h"
#include "tools/common/log.h"

#include <fmt/format.h>

#include <ranges>

namespace npuvae::tool {
namespace {

using compiler::CompiledModel;

bool hasNode(const std::vector<std::string> &nodes, const std::string &node) {
  return std::ranges::find(nodes, node) != nodes.end();
}

/// A layer that could be raised. Layers that share their first node can only be raised together.
struct Candidate {
  std::string node;
  double gain = 0;
  double milliseconds = 0;
};

/// Adds each job's modelled time, times `sign`, to the candidates in it in equal shares.
void addTimes(std::vector<Candidate> &candidates, const device::DeviceProgram &program,
              double sign) {
  const sim::Timing timing = sim::modelTiming(program);
  for (size_t job = 0; job < timing.layers.size(); ++job) {
    auto inJob = candidates | std::views::filter([&](const Candidate &candidate) {
                   return hasNode(program.layerMap.layers[job].nodes, candidate.node);
                 });
    const auto count = static_cast<double>(std::ranges::distance(inJob));
    for (Candidate &candidate : inJob)
      candidate.milliseconds += sign * timing.layers[job].milliseconds() / count;
  }
}

class Search {
public:
  Search(const importer::ModelSource &source, compiler::CompileOptions options,
         const CompiledModel &start, const PrecisionTarget &target)
      : source_(source), options_(std::move(options)), start_(start), target_(target) {
    options_.dumpIrFolder.reset();
    const meta::ModelInterface &interface = start.interface;
    inputs_ = storedInputsOf(interface, target.inputs);
    const std::vector<FloatArray> expected = compiler::evaluate(
        source, target.inputs, target.threads, logProgress("evaluating in fp32"));
    for (size_t index = 0; index < interface.outputs.size(); ++index)
      expected_.push_back(interface.outputs[index].toStoredOrder(expected[index].values));
  }

  RaisedModel run() {
    RaisedModel raised{start_, {}, psnrOnCpu(start_)};
    if (confirm(raised))
      return raised;
    const std::vector<std::string> ranked = rankLayers();
    while (raised.nodes.size() < ranked.size()) {
      // The simulator is slow, so cpu stands in for it, with what it last fell short by as a
      // margin.
      const double wanted = target_.psnrDb + raised.cpuDb - raised.psnrDb();
      raised = fewestThatReach(wanted, ranked, raised.nodes.size() + 1);
      if (confirm(raised))
        return raised;
    }
    if (!raised.simDb)
      raised.simDb = psnrOnSim(raised.compiled);
    return raised;
  }

private:
  bool confirm(RaisedModel &raised) const {
    if (raised.cpuDb >= target_.psnrDb)
      raised.simDb = psnrOnSim(raised.compiled);
    return raised.psnrDb() >= target_.psnrDb;
  }

  /// By how much each lowers the picture's error for the modelled time that it adds.
  std::vector<std::string> rankLayers() const {
    compiler::CompileOptions allRaised = options_;
    allRaised.precision = compiler::Precision::Full;
    const CompiledModel full = compiler::compile(source_, allRaised);
    const LayerErrors errors =
        LayerComparison(source_, start_.interface, {start_.opList, full.opList})
            .measure(
                inputs_,
                {rangesOf(start_.interface, target_.range), target_.threads, /*accumulates=*/false},
                logProgress("weighing the layers"));

    std::vector<Candidate> candidates;
    for (size_t index = 0; index < errors.layers[0].size(); ++index) {
      const LayerError &before = errors.layers[0][index], &after = errors.layers[1][index];
      if (!before.canBeRaised)
        continue;
      auto candidate = std::ranges::find(candidates, before.layer.nodes.front(), &Candidate::node);
      if (candidate == candidates.end())
        candidate = candidates.insert(candidate, {before.layer.nodes.front()});
      if (const double gain = before.effect - after.effect; std::isfinite(gain))
        candidate->gain += gain;
    }
    // With no time on the array to spend, the gain alone decides.
    if (start_.deviceProgram && full.deviceProgram) {
      addTimes(candidates, *full.deviceProgram, 1);
      addTimes(candidates, *start_.deviceProgram, -1);
    }
    static constexpr double kLeastMilliseconds = 0.01;
    std::ranges::sort(candidates, std::greater(), [](const Candidate &candidate) {
      return std::pair(candidate.gain / std::max(candidate.milliseconds, kLeastMilliseconds),
                       candidate.node);
    });
    std::vector<std::string> nodes;
    for (const Candidate &candidate : candidates) {
      logDebug(fmt::format("raising {} gains {:.3g} for {:.2f} ms", candidate.node, candidate.gain,
                           candidate.milliseconds));
      nodes.push_back(candidate.node);
    }
    return nodes;
  }

  /// Bisects on how many of the ranked layers are raised. Gives all of them if no number will do.
  RaisedModel fewestThatReach(double psnrDb, std::span<const std::string> ranked,
                              size_t least) const {
    std::optional<RaisedModel> best;
    for (size_t most = ranked.size(); least < most;) {
      const size_t middle = (least + most) / 2;
      if (RaisedModel raised = raise(ranked.first(middle)); raised.cpuDb >= psnrDb) {
        best = std::move(raised);
        most = middle;
      } else {
        least = middle + 1;
      }
    }
    return best ? std::move(*best) : raise(ranked);
  }

  RaisedModel raise(std::span<const std::string> nodes) const {
    compiler::CompileOptions options = options_;
    options.preciseNodes.insert(options.preciseNodes.end(), nodes.begin(), nodes.end());
    RaisedModel raised{compiler::compile(source_, options), {nodes.begin(), nodes.end()}};
    raised.cpuDb = psnrOnCpu(raised.compiled);
    logInfo(
        fmt::format("with {} layer(s) raised, cpu gives {:.2f} dB", nodes.size(), raised.cpuDb));
    return raised;
  }

  double psnrOn(runtime::Backend &backend) const {
    std::vector<Bf16> inputs;
    for (size_t index = 0; index < inputs_.size(); ++index)
      std::ranges::copy(toBf16Parts(inputs_[index], backend.inputParts(index)),
                        std::back_inserter(inputs));
    std::vector<size_t> starts = {0};
    for (const std::vector<float> &expected : expected_)
      starts.push_back(starts.back() + expected.size());
    std::vector<Bf16> outputs(starts.back());
    backend.decode(inputs, outputs, logProgress("decoding"));

    double lowestDb = INFINITY;
    for (const size_t index : start_.interface.passedOutputs()) {
      const meta::Port &port = start_.interface.outputs[index];
      std::vector<float> actual(port.size());
      std::ranges::transform(std::span(outputs).subspan(starts[index], actual.size()),
                             actual.begin(),
                             [&](Bf16 value) { return port.delivered(value.toFloat()); });
      const double psnrDb = compare(expected_[index], actual, target_.range.of(port)).psnrDb;
      if (std::isnan(psnrDb))
        throw Error("the picture holds NaN for this latent, so it has no PSNR to raise");
      lowestDb = std::min(lowestDb, psnrDb);
    }
    return lowestDb;
  }

  double psnrOnCpu(const CompiledModel &compiled) const {
    return psnrOn(*runtime::makeCpuBackend(compiled.opList, target_.threads));
  }

  std::optional<double> psnrOnSim(const CompiledModel &compiled) const {
    if (!compiled.deviceProgram)
      return std::nullopt;
    logInfo("checking on the simulator");
    return psnrOn(
        *runtime::makeSimBackend(*compiled.deviceProgram, storedShapesOf(compiled.interface.inputs),
                                 storedShapesOf(compiled.interface.outputs), target_.threads));
  }

  const importer::ModelSource &source_;
  compiler::CompileOptions options_;
  const CompiledModel &start_;
  const PrecisionTarget &target_;
  /// Both have the channels last. The inputs go by frame, and the outputs by port.
  compiler::ExactLayers::Tensors inputs_;
  compiler::ExactLayers::Tensors expected_;
};

} // namespace

RaisedModel raiseToTarget(const importer::ModelSource &source,
                          const compiler::CompileOptions &options, const CompiledModel &start,
                          const PrecisionTarget &target) {
  return Search(source, options, start, target).run();
}

} // namespace npuvae::tool
