#include "compiler/driver/tune.h"

#include "compiler/dialect/dd/op_list_conversion.h"
#include "compiler/dialect/tile/describe.h"
#include "compiler/driver/compile_device.h"
#include "compiler/driver/tuned_tilings.h"
#include "compiler/schedule/search.h"
#include "compiler/schedule/sweep_routing.h"
#include "compiler/support/diagnostics.h"
#include "support/error.h"

#include <fmt/ranges.h>

namespace npuvae::compiler {
namespace {

constexpr int kTilingsPerAlgorithm = 4;

struct Candidate {
  schedule::Tiling tiling;
  meta::TunedAlgorithm algorithm;
};

/// Layers that are the same problem try the same candidates, and the first of them is timed.
struct Problem {
  meta::TuningRecord record;
  std::vector<size_t> layers;
  std::vector<Candidate> candidates;
};

/// The cost model's own choice comes first.
std::vector<Candidate> shortlist(const schedule::Sweep &sweep) {
  std::vector<Candidate> candidates;
  std::map<std::string, int> counts;
  for (const schedule::TilingChoice &choice : schedule::rankTilings(sweep)) {
    meta::TunedAlgorithm algorithm = algorithmOf(choice.tiling);
    const auto plan = schedule::planSweep(sweep, choice.tiling);
    if (!plan || counts[algorithm.name] == kTilingsPerAlgorithm)
      continue;
    if (const auto memtile = schedule::routeSweep(*plan)) {
      ++counts[algorithm.name];
      algorithm.milliseconds = INFINITY;
      algorithm.workspaceBytes = memtile->usedBytes;
      candidates.push_back({choice.tiling, algorithm});
    }
  }
  return candidates;
}

/// The ops that become layers, in their order.
llvm::SmallVector<mlir::Operation *> layersOf(mlir::ModuleOp module) {
  return tile::jobsOf(*module.getOps<mlir::func::FuncOp>().begin());
}

std::vector<Problem> problemsOf(mlir::ModuleOp module) {
  std::vector<Problem> problems;
  for (const auto [index, layer] : llvm::enumerate(layersOf(module))) {
    auto op = llvm::dyn_cast<tile::SweepOp>(layer);
    if (!op || !llvm::isa<tile::ConvolveOp>(op.source()))
      continue;
    const schedule::Sweep sweep = tile::describe(op);
    const meta::TuningRecord record = emptyRecordFor(sweep);
    auto known = std::ranges::find(problems, record, &Problem::record);
    if (known == problems.end())
      known = problems.insert(known, {record, {}, shortlist(sweep)});
    known->layers.push_back(index);
  }
  return problems;
}

/// Every problem tries its candidate of this number at once, since layers do not overlap in time.
llvm::LogicalResult tryRound(mlir::ModuleOp tiled, std::vector<Problem> &problems, size_t round,
                             const LayerTimer &timeLayers) {
  const mlir::OwningOpRef<mlir::ModuleOp> module = tiled.clone();
  const auto layers = layersOf(*module);
  auto trying = llvm::make_filter_range(
      problems, [&](const Problem &problem) { return round < problem.candidates.size(); });
  for (const Problem &problem : trying)
    for (const size_t layer : problem.layers)
      llvm::cast<tile::SweepOp>(layers[layer])
          .setTilingAttr(tile::toAttribute(problem.candidates[round].tiling, tiled.getContext()));

  mlir::PassManager passes(tiled.getContext());
  buildLoweringPipeline(passes);
  std::optional<device::DeviceProgram> program;
  if (succeeded(passes.run(*module)))
    program = emitDeviceProgram(*module);
  if (!program)
    return llvm::failure();
  const std::vector<double> times = timeLayers(*program);
  for (Problem &problem : trying)
    problem.candidates[round].algorithm.milliseconds = times.at(problem.layers.front());
  return llvm::success();
}

meta::TuningRecord rankAlgorithms(Problem problem) {
  std::multimap<double, meta::TunedAlgorithm> byTime;
  for (const Candidate &candidate : problem.candidates)
    byTime.emplace(candidate.algorithm.milliseconds, candidate.algorithm);
  auto &ranking = problem.record.ranking;
  for (const auto &[time, algorithm] : byTime)
    if (std::isfinite(time) &&
        std::ranges::count(ranking, algorithm.name, &meta::TunedAlgorithm::name) == 0)
      ranking.push_back(algorithm);
  return problem.record;
}

} // namespace

std::vector<meta::TuningRecord> tuneForArray(const ops::OpList &list, Fusion fusion,
                                             const LayerTimer &timeLayers,
                                             const Progress &progress) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  const mlir::OwningOpRef<mlir::ModuleOp> module = dd::importOpList(list, context);
  const ErrorCollector errors(&context);
  const auto refusal = [&] {
    return Error("the array cannot take it: {}", joinRefusals(errors.refusals(), "; "));
  };
  mlir::PassManager passes(&context);
  buildTilingPipeline(passes, fusion, nullptr);
  if (failed(passes.run(*module)))
    throw refusal();

  std::vector<Problem> problems = problemsOf(*module);
  size_t rounds = 0;
  for (const Problem &problem : problems)
    rounds = std::max(rounds, problem.candidates.size());
  for (size_t round = 0; round < rounds; ++round) {
    // A later round may pass a limit that the cost model's choices keep. It then ranks nothing.
    if (failed(tryRound(*module, problems, round, timeLayers)) && round == 0)
      throw refusal();
    if (progress)
      progress(static_cast<double>(round + 1) / static_cast<double>(rounds));
  }
  std::vector<meta::TuningRecord> records(problems.size());
  std::ranges::transform(problems, records.begin(), rankAlgorithms);
  return records;
}

} // namespace npuvae::compiler
