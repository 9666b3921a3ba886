#include "tools/check/lone_job.h"

#include "device/argument_names.h"
#include "device/core_abi.h"
#include "device/register_map.h"
#include "device/stream_builder.h"
#include "support/error.h"
#include "support/integer_math.h"
#include "tools/common/dense_layout.h"

namespace npuvae::tool {
namespace {

using namespace device;

constexpr int64_t kRowAlignment = 4096;

TensorRow rowOf(const LayerMap &map, const Layer &job, const std::vector<int64_t> &tensors) {
  TensorRow row;
  int64_t bytes = 0;
  for (const int64_t tensor : tensors)
    if (map.tensors[tensor].buffer != "weights" && row.offsets.try_emplace(tensor, bytes).second)
      bytes += roundUp(map.tensors[tensor].bytes, kRowAlignment);
  if (bytes > kMaxHostBufferBytes)
    throw Error("{} cannot run alone: its tensors take {} MiB, and one host buffer holds {}; "
                "compile the model "
                "for a smaller picture, or leave out --against sim",
                job.name, bytes >> 20, kMaxHostBufferBytes >> 20);
  row.shape = {1, std::max<int64_t>(bytes / kRowAlignment, 1), kRowAlignment / sizeof(Bf16)};
  return row;
}

/// The byte of its run's stream at which a job ends, if another follows it there.
std::optional<int64_t> endOfJob(const DeviceProgram &program, size_t job) {
  const std::vector<Layer> &jobs = program.layerMap.layers;
  if (job + 1 < jobs.size() && jobs[job + 1].run == jobs[job].run)
    return jobs[job + 1].firstByte;
  return std::nullopt;
}

bool isBefore(const TransactionReader &reader, std::optional<int64_t> end) {
  return !reader.atEnd() && (!end || reader.byteOffset() < *end);
}

/// Pushes are followed apart, and a script that has been started has ended too.
bool isSetUp(const Register &target) {
  using enum Register::Kind;
  const bool startsScript = target.tile.kind() == TileKind::Core && target.kind == Lock &&
                            target.index == core::kScriptLock;
  return target.tile.kind() != TileKind::Shim && !startsScript &&
         (target.kind == Memory || target.kind == Descriptor || target.kind == Lock);
}

} // namespace

JobSplitter::JobSplitter(const DeviceProgram &program)
    : program_(program), reader_(program.streams.at(0)) {
  int64_t run = -1;
  bool fits = true;
  for (const Layer &job : program.layerMap.layers) {
    fits &= job.run == run || job.run == run + 1;
    run = job.run;
  }
  for (const DeviceTensor &tensor : program.layerMap.tensors) {
    const std::optional<overlay::Argument> buffer = overlay::findArgument(tensor.buffer);
    fits &= buffer && tensor.bytes <= program.bytesOf(*buffer) - tensor.offset;
  }
  if (!fits || run + 1 != std::ssize(program.streams))
    throw Error("the bundle's layer map does not fit its streams; compile the model again");
  // The largest jobs come last, when the others have taken very long.
  for (const Layer &job : program.layerMap.layers) {
    rowOf(program.layerMap, job, job.inputs);
    rowOf(program.layerMap, job, job.outputs);
  }
}

LoneJob JobSplitter::next() {
  const LayerMap &map = program_.layerMap;
  const Layer &layer = map.layers.at(job_);
  if (reader_.atEnd()) {
    reader_ = TransactionReader(program_.streams[layer.run]);
    shadow_ = {};
    loops_.clear();
  }
  while (isBefore(reader_, layer.firstByte))
    note(reader_.next());

  LoneJob job{.reads = rowOf(map, layer, layer.inputs), .writes = rowOf(map, layer, layer.outputs)};
  StreamBuilder stream;
  for (const Instruction &instruction : setUpSoFar())
    stream.append(instruction);
  while (isBefore(reader_, endOfJob(program_, job_))) {
    const Instruction instruction = reader_.next();
    note(instruction);
    const auto *patch = std::get_if<PatchAddress>(&instruction);
    stream.append(patch ? relocated(*patch, job) : instruction);
  }
  job.program = denseProgram({stream.finish()}, job.reads.shape, job.writes.shape,
                             program_.kernelSets.at(layer.run));
  job.program.weights = program_.weights;
  ++job_;
  return job;
}

void JobSplitter::note(const Instruction &instruction) {
  shadow_.note(instruction);
  const auto *write = std::get_if<Write>(&instruction);
  if (!write)
    return;
  const Register target = Register::at(write->address);
  if (target.kind == Register::Kind::Control && (write->value & kChannelResetBit) != 0)
    loops_.erase(target.channel());
  if (target.kind == Register::Kind::Queue &&
      shadow_.chainFrom(target.tile, Task::decode(write->value).firstDescriptor).loops)
    loops_[target.channel()] = *write;
}

std::vector<Instruction> JobSplitter::setUpSoFar() const {
  std::vector<Instruction> instructions;
  for (const auto [address, word] : shadow_.words()) {
    if (!isSetUp(Register::at(address)))
      continue;
    auto *last = instructions.empty() ? nullptr : std::get_if<BlockWrite>(&instructions.back());
    if (last && last->address + kWordBytes * last->words.size() == address)
      last->words.push_back(word);
    else if (Register::at(address).kind == Register::Kind::Lock)
      instructions.emplace_back(Write{address, word});
    else
      instructions.emplace_back(BlockWrite{address, {word}});
  }
  for (const auto &[channel, push] : loops_)
    instructions.emplace_back(push);
  return instructions;
}

PatchAddress JobSplitter::relocated(const PatchAddress &patch, const LoneJob &job) const {
  const Layer &layer = program_.layerMap.layers[job_];
  const auto [buffer, firstByte] = program_.argumentsOf(layer.run).at(patch.argument);
  if (buffer == overlay::Argument::Weights)
    return {patch.address, static_cast<uint32_t>(buffer),
            static_cast<uint32_t>(firstByte + patch.byteOffset)};
  for (const auto &[row, argument] : {std::pair{&job.writes, overlay::Argument::Output},
                                      {&job.reads, overlay::Argument::Input}}) {
    for (const auto [index, offset] : row->offsets) {
      const DeviceTensor &tensor = program_.layerMap.tensors[index];
      const int64_t inTensor = firstByte + patch.byteOffset - tensor.offset;
      if (tensor.buffer == overlay::nameOf(buffer) && inTensor >= 0 && inTensor < tensor.bytes)
        return {patch.address, static_cast<uint32_t>(argument),
                static_cast<uint32_t>(offset + inTensor)};
    }
  }
  throw Error("{} reaches a tensor that the layer map does not give it; compile the model again",
              layer.name);
}

DeviceProgram cutShortAfter(DeviceProgram program, size_t job) {
  const size_t runs = program.layerMap.layers.at(job).run + 1;
  TransactionWriter shorter;
  for (TransactionReader reader(program.streams.at(runs - 1));
       isBefore(reader, endOfJob(program, job));)
    shorter.append(reader.next());
  program.streams.resize(runs);
  program.streams.back() = shorter.finish();
  program.kernelSets.resize(runs);
  program.bindings.resize(std::min(runs, program.bindings.size()));
  program.layerMap.layers.resize(job + 1);
  return program;
}

} // namespace npuvae::tool
