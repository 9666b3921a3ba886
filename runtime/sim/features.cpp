#include "runtime/sim/features.h"

#include "device/argument_names.h"
#include "device/kernel_table.h"
#include "device/register_map.h"
#include "device/script_place.h"
#include "runtime/sim/register_shadow.h"

#include <fmt/format.h>

#include <cstring>
#include <deque>

namespace npuvae::sim {
namespace {

using namespace device;

/// An operand that chooses between paths of a kernel's code.
struct ModeOperand {
  core::Opcode kernel;
  int index;
  const char *name;
};

constexpr ModeOperand kModeOperands[] = {{core::Opcode::Encode, 2, "packing"},
                                         {core::Opcode::DropBlocks, 1, "packing"},
                                         {core::Opcode::Saturate, 1, "curve"},
                                         {core::Opcode::Gelu, 1, "form"}};

/// Counts are told apart only this far.
const char *howMany(int64_t count) {
  return count == 0 ? "none" : count == 1 ? "one" : "several";
}

std::string kindOf(const Channel &channel) {
  return fmt::format("{} {}", channel.tile.spec().name,
                     channel.direction == Direction::S2MM ? "S2MM" : "MM2S");
}

class RunReader {
public:
  RunReader(Features &features, const DeviceProgram &program, size_t run)
      : features_(features), kernelSet_(program.kernelSets.at(run)),
        arguments_(program.argumentsOf(run)) {}

  void read(std::span<const std::byte> stream) {
    for (TransactionReader reader(stream); !reader.atEnd();) {
      const Instruction instruction = reader.next();
      shadow_.note(instruction);
      std::visit([&](const auto &known) { follow(known); }, instruction);
    }
  }

private:
  template <typename... Args>
  void add(fmt::format_string<Args...> format, Args &&...args) {
    features_.insert(fmt::format(format, std::forward<Args>(args)...));
  }

  void follow(const Write &write) {
    const Register target = Register::at(write.address);
    if (target.kind == Register::Kind::Queue)
      push(target.channel(), Task::decode(write.value));
    else if (target.kind == Register::Kind::Control)
      control(target.channel(), write.value);
    else if (target.kind == Register::Kind::Lock)
      setLock(target, write.value);
    else
      followSetUp(target);
  }

  void follow(const BlockWrite &write) { followSetUp(Register::at(write.address)); }

  void follow(const MaskWrite &write) {
    add("{}: a masked write", Tile::at(write.address).spec().name);
    follow(Write{write.address, write.value});
  }

  void follow(const MaskPoll &poll) {
    const Register target = Register::at(poll.address);
    add("{}: a poll of {}", target.tile.spec().name,
        target.kind == Register::Kind::Status ? "a channel" : "a lock");
    runningCores_.erase(target.tile);
  }

  void follow(const AwaitToken &wait) {
    add("{}: a wait for tokens, of columns: {}", kindOf(wait.channel), howMany(wait.columns));
    for (Channel channel = wait.channel;
         channel.tile.column < wait.channel.tile.column + wait.columns; ++channel.tile.column)
      for (auto &tasks = shimTasks_[channel]; !tasks.empty();) {
        const bool gaveToken = tasks.front().issuesToken;
        tasks.pop_front();
        if (gaveToken)
          break;
      }
  }

  void follow(const PatchAddress &patch) {
    const auto [buffer, firstByte] = arguments_.at(patch.argument);
    add("host: argument {}", patch.argument);
    add("host: the {}{}", overlay::nameOf(buffer), firstByte == 0 ? "" : ", bound from an offset");
  }

  void follow(const Marker &) { add("firmware: a marker"); }

  void followSetUp(const Register &target) {
    const bool isDescriptor = target.kind == Register::Kind::Descriptor;
    if (isDescriptor)
      usedDescriptors_.erase({target.tile, target.index});
    if (runningCores_.contains(target.tile))
      add("core: its {} written while it runs", isDescriptor ? "descriptors" : "memory");
    else if (target.tile.kind() == TileKind::Memtile && !runningCores_.empty())
      add("memtile: set up while cores run");
  }

  void control(const Channel &channel, uint32_t value) {
    if ((value & kChannelResetBit) != 0 && loopingChannels_.erase(channel) != 0)
      add("{}: a reset that ends a loop", kindOf(channel));
  }

  void setLock(const Register &lock, uint32_t value) {
    if (lock.tile.kind() != TileKind::Core || lock.index != core::kScriptLock)
      return add("{}: a lock set to: {}", lock.tile.spec().name, howMany(value));
    if (value == core::kScriptReady)
      startScript(lock.tile);
  }

  void push(const Channel &channel, const Task &task) {
    const std::string kind = kindOf(channel);
    const Chain chain = shadow_.chainFrom(channel.tile, task.firstDescriptor);
    add("{}: channel {}", kind, channel.number);
    add("{}: a task {} of descriptors: {}", kind, chain.loops ? "that loops" : "that ends",
        howMany(std::ssize(chain.ids)));
    if (task.runs > 1)
      add("{}: a task that repeats, of descriptors: {}", kind, howMany(std::ssize(chain.ids)));
    if (chain.loops)
      loopingChannels_.insert(channel);
    for (const int id : chain.ids)
      if (!usedDescriptors_.insert({channel.tile, id}).second)
        add("{}: a descriptor used again as it is", kind);
    for (const Descriptor &descriptor : chain.descriptors)
      describe(kind, descriptor);
    if (channel.tile.kind() != TileKind::Shim)
      return;
    add("{}: a task {} a token", kind, task.issuesToken ? "with" : "without");
    shimTasks_[channel].push_back(task);
    add("{}: tasks in the queue: {}", kind, shimTasks_[channel].size());
  }

  void describe(const std::string &kind, const Descriptor &descriptor) {
    const auto &dimensions = descriptor.dimensions;
    const auto outermost = std::ranges::find(dimensions, 0, &Descriptor::Dimension::wrap);
    add("{}: dimensions: {}", kind, outermost - dimensions.begin() + 1);
    if (dimensions[0].step != 1)
      add("{}: words that lie apart", kind);
    if (std::ranges::any_of(dimensions, [](auto each) { return each.padBefore + each.padAfter; }))
      add("{}: padding", kind);
    if (descriptor.iteration.wrap > 1)
      add("{}: a descriptor that iterates", kind);
    if (descriptor.acquires && descriptor.acquireValue >= 0)
      add("{}: waits for a lock's exact value", kind);
    else
      add("{}: takes from a lock: {}", kind,
          howMany(descriptor.acquires ? -descriptor.acquireValue : 0));
    add("{}: gives to a lock: {}", kind, howMany(std::abs(descriptor.releaseValue)));
  }

  void startScript(Tile tile) {
    runningCores_.insert(tile);
    const std::vector<std::byte> memory = shadow_.scriptMemoryOf(tile);
    const auto [first, end] = scriptTextIn(memory);
    if (first != core::kFirstStepAddress)
      add("script: behind a jump");
    core::Step step{};
    for (int32_t address = first; address < end; address += step.header.bytes) {
      std::memcpy(&step, &memory[address], sizeof(step));
      describe(step);
    }
  }

  void describe(const core::Step &step) {
    const core::KernelInfo *kernel = core::findKernel(step.header.opcode);
    if (!kernel)
      return add("{}: script opcode {}", kernelSet_, static_cast<int>(step.header.opcode));
    add("{}: kernel {}", kernelSet_, kernel->name);
    for (const auto &[opcode, index, name] : kModeOperands)
      if (opcode == kernel->opcode)
        add("{}: kernel {} with {} {}", kernelSet_, kernel->name, name, step.operands[index]);
  }

  Features &features_;
  std::string kernelSet_;
  std::vector<Binding> arguments_;

  RegisterShadow shadow_;
  /// From the start of a script to the poll for its end.
  std::set<Tile> runningCores_;
  std::set<Channel> loopingChannels_;
  /// Those that a task has had since they were written.
  std::set<std::pair<Tile, int>> usedDescriptors_;
  /// Those that no token has shown to be done.
  std::map<Channel, std::deque<Task>> shimTasks_;
};

} // namespace

Features featuresOf(const DeviceProgram &program) {
  Features features;
  for (size_t run = 0; run < program.streams.size(); ++run) {
    RunReader(features, program, run).read(program.streams[run]);
    if (run > 0)
      features.insert(program.kernelSets[run] == program.kernelSets[run - 1]
                          ? "host: a further run on the same overlay"
                          : "host: a further run on another overlay");
  }
  return features;
}

} // namespace npuvae::sim
