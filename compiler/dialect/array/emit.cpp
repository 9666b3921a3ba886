#include "compiler/dialect/array/emit.h"

#include "compiler/dialect/array/choose_kernel_sets.h"
#include "compiler/dialect/array/job_encoder.h"
#include "compiler/dialect/array/layer_map_builder.h"
#include "compiler/dialect/array/set_up_scheduler.h"
#include "device/kernel_sets.h"
#include "device/preamble.h"
#include "device/timing.h"
#include "support/overloaded.h"

#include <cstring>

namespace npuvae::array {
namespace {

class Emitter {
public:
  explicit Emitter(const compiler::ArrayLimits &limits) : limits_(limits), run_(emptyRun()) {}

  llvm::FailureOr<device::DeviceProgram> run(ProgramOp program) {
    const std::optional<std::vector<core::KernelSet>> sets = chooseKernelSets(program);
    if (!sets)
      return llvm::failure();
    result_.overlay = overlay::identity();
    for (const HostLayoutAttr input : program.getInputs().getLayouts())
      result_.inputs.push_back(input.layout());
    for (const HostLayoutAttr output : program.getOutputs().getLayouts())
      result_.outputs.push_back(output.layout());
    // The weights lie in order, so going backwards sizes them once.
    for (const BufferOp buffer : llvm::reverse(program.getBody()->getOps<BufferOp>()))
      add(buffer);

    auto set = sets->begin();
    if (failed(walker_.walk(*program.getBody(), [&](mlir::Operation *op) {
          auto job = llvm::dyn_cast<JobOp>(op);
          return job ? add(job, *set++) : llvm::success();
        })))
      return llvm::failure();
    endRun();
    result_.layerMap = layers_.take();
    return std::move(result_);
  }

private:
  struct Run {
    ArgumentBinder arguments;
    core::KernelSet set{};
    double seconds = 0;
    int64_t bytes = 0;
    std::vector<EncodedJob> jobs;
  };

  Run emptyRun() const { return {ArgumentBinder(limits_.argumentBytes)}; }
  bool needsBindings() const { return result_.scratchBytes > limits_.argumentBytes; }

  void add(BufferOp buffer) {
    const int64_t offset = buffer.getOffsetAttr().getInt();
    const int64_t end = offset + static_cast<int64_t>(buffer.getBytes());
    if (buffer.getArgument() == Argument::Scratch)
      result_.scratchBytes = std::max(result_.scratchBytes, end);
    if (buffer.getArgument() != Argument::Weights)
      return;
    result_.weights.resize(std::max(std::ssize(result_.weights), end));
    if (auto data = llvm::cast_if_present<mlir::DenseResourceElementsAttr>(buffer.getDataAttr()))
      std::memcpy(&result_.weights[offset], data.getData().data(), data.getData().size());
  }

  llvm::LogicalResult add(JobOp op, core::KernelSet set) {
    // The lowering cuts a layer no finer than a tile for each column. That may pass a lowered
    // limit.
    const double seconds = static_cast<double>(op.getCycles()) / timing::kCyclesPerSecond;
    if (seconds > compiler::ArrayLimits().runSeconds)
      return op.emitError("the smallest part of this layer would take about ")
             << std::lround(1000 * seconds) << " ms, too near the driver's watchdog of 2 s";
    std::optional<EncodedJob> job = encoder_.encode(op);
    if (!job)
      return llvm::failure();
    if (job->bytes > device::kInstructionHeapBytes / 2)
      return op.emitError("this job's instructions take more than half of the driver's heap of ")
             << (device::kInstructionHeapBytes >> 20) << " MiB";
    ArgumentBinder arguments(limits_.argumentBytes);
    if (needsBindings())
      for (const auto &item : job->items)
        if (const auto *patch = std::get_if<EncodedJob::Patch>(&item))
          arguments.add(patch->start);
    if (const size_t count = arguments.bindings().size(); count > overlay::kMaxArguments)
      return op.emitError("this layer's tensors lie so far apart that a run would need ")
             << count << " arguments, and the firmware takes " << overlay::kMaxArguments;

    ArgumentBinder together = run_.arguments;
    together.add(arguments);
    if (!run_.jobs.empty() && (set != run_.set || run_.seconds + seconds > limits_.runSeconds ||
                               run_.bytes + job->bytes > limits_.runInstructionBytes ||
                               together.bindings().size() > overlay::kMaxArguments))
      endRun();
    run_.arguments.add(arguments);
    run_.set = set;
    run_.seconds += seconds;
    run_.bytes += job->bytes;
    run_.jobs.push_back(std::move(*job));
    return llvm::success();
  }

  void endRun() {
    Run run = std::exchange(run_, emptyRun());
    if (needsBindings())
      result_.bindings.push_back(run.arguments.bindings());
    const std::vector<device::Binding> bindings = result_.argumentsOf(result_.streams.size());

    SetUpScheduler scheduler;
    for (const device::Write &write : device::preamble())
      scheduler.append(write);
    const Overloaded schedule{
        [&](device::Instruction &instruction) { scheduler.append(std::move(instruction)); },
        [&](EncodedJob::SetUp &setUp) { scheduler.setUp(setUp.instruction); },
        [&](EncodedJob::Lull &lull) { scheduler.lull(lull.cycles); },
        [&](EncodedJob::Patch &patch) {
          const size_t argument = argumentFor(patch.start, bindings);
          scheduler.append(device::PatchAddress{
              patch.address, static_cast<uint32_t>(argument),
              static_cast<uint32_t>(patch.start.offset - bindings[argument].firstByte)});
        }};
    for (EncodedJob &job : run.jobs) {
      scheduler.startJob();
      for (auto &item : job.items)
        std::visit(schedule, item);
    }
    auto [bytes, jobStarts] = scheduler.finish();
    for (const auto [job, firstByte] : llvm::zip_equal(run.jobs, jobStarts))
      layers_.add(job.op, std::ssize(result_.streams), firstByte);
    result_.streams.push_back(std::move(bytes));
    result_.kernelSets.emplace_back(nameOf(run.set));
  }

  const compiler::ArrayLimits &limits_;
  Walker walker_;
  JobEncoder encoder_{walker_};
  LayerMapBuilder layers_;
  device::DeviceProgram result_{};
  Run run_;
};

} // namespace

llvm::FailureOr<device::DeviceProgram> emit(ProgramOp program,
                                            const compiler::ArrayLimits &limits) {
  return Emitter(limits).run(program);
}

} // namespace npuvae::array
