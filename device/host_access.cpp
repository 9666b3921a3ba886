#include "device/host_access.h"

#include "device/descriptor.h"
#include "device/register_map.h"
#include "device/transaction.h"
#include "support/error.h"

#include <deque>
#include <map>
#include <set>

namespace npuvae::device {
namespace {

/// A task counts as running from its push until the stream has waited for its token.
class ShimFollower {
public:
  explicit ShimFollower(const BufferSizes &sizes) : sizes_(sizes) {}

  void operator()(const Write &op) { write(op.address, op.value); }

  void operator()(const BlockWrite &op) {
    for (size_t index = 0; index < op.words.size(); ++index)
      write(op.address + kWordBytes * index, op.words[index]);
  }

  void operator()(const MaskWrite &op) const {
    if (Register::at(op.address).tile.kind() == TileKind::Shim)
      throw Error("a shim's register is written in part");
  }

  void operator()(const AwaitToken &op) {
    for (Channel channel = op.channel; channel.tile.column < op.channel.tile.column + op.columns;
         ++channel.tile.column) {
      std::deque<std::set<int>> &tasks = running_[channel];
      if (tasks.empty())
        throw Error("it waits for a token from {}, which has no task", channel.name());
      for (const int id : tasks.front())
        --descriptors_[{channel.tile, id}].users;
      tasks.pop_front();
    }
  }

  void operator()(const PatchAddress &op) {
    const Register target = Register::at(op.address);
    if (target.tile.kind() != TileKind::Shim || target.kind != Register::Kind::Descriptor ||
        target.word != 1 || op.argument >= sizes_.size())
      throw Error("an address patch names no shim descriptor's address, or no buffer");
    // Firmware may add the patch to the address that is there, so that must be zero.
    Followed &descriptor = idle(target);
    if (descriptor.patch || decode(descriptor.words, TileKind::Shim).address != 0)
      throw Error("an address is patched that is not zero");
    descriptor.patch = op;
  }

  void operator()(const MaskPoll &) const {}
  void operator()(const Marker &) const {}

  void requireIdle() const {
    for (const auto &[channel, tasks] : running_)
      if (!tasks.empty())
        throw Error("it ends while {} has a task", channel.name());
  }

private:
  struct Followed {
    DescriptorWords words{};
    /// A bit for each word that this stream has written. Another may have left anything.
    unsigned written = 0;
    std::optional<PatchAddress> patch;
    int users = 0;
  };

  Followed &idle(const Register &target) {
    Followed &descriptor = descriptors_[{target.tile, target.index}];
    if (descriptor.users > 0)
      throw Error("descriptor {} of {} changes under its task", target.index, target.tile.name());
    return descriptor;
  }

  void write(uint32_t address, uint32_t value) {
    const Register target = Register::at(address);
    if (target.tile.kind() != TileKind::Shim)
      return;
    if (target.kind == Register::Kind::Queue)
      return push(target.channel(), Task::decode(value));
    if (target.kind == Register::Kind::Control && value == overlay::kShimControl)
      return;
    if (target.kind != Register::Kind::Descriptor)
      throw Error("a register of {} is written that is no descriptor or queue", target.tile.name());
    Followed &descriptor = idle(target);
    // Once patched, the address is only as known as the words that are written anew.
    if (std::exchange(descriptor.patch, std::nullopt))
      descriptor.written = 0;
    descriptor.words[target.word] = value;
    descriptor.written |= 1U << target.word;
  }

  void push(const Channel &channel, const Task &task) {
    if (!task.issuesToken)
      throw Error("a task of {} issues no token, so nothing tells when it ends", channel.name());
    std::set<int> &chain = running_[channel].emplace_back();
    for (int id = task.firstDescriptor; chain.insert(id).second;) {
      Followed &followed = descriptors_[{channel.tile, id}];
      ++followed.users;
      const Descriptor descriptor = checked(followed, id, channel);
      id = descriptor.hasNext ? static_cast<int>(descriptor.next) : id;
    }
  }

  Descriptor checked(const Followed &followed, int id, const Channel &channel) const {
    if (!followed.patch || followed.written != (1U << followed.words.size()) - 1)
      throw Error("descriptor {} of {} points into no buffer", id, channel.name());
    const Descriptor descriptor = decode(followed.words, TileKind::Shim);
    const int64_t end = followed.patch->byteOffset + descriptor.reachOfAllIterations() * kWordBytes;
    if (end > sizes_[followed.patch->argument])
      throw Error("descriptor {} of {} reaches byte {} of a buffer of {} bytes", id, channel.name(),
                  end, sizes_[followed.patch->argument]);
    return descriptor;
  }

  const BufferSizes &sizes_;
  std::map<std::pair<Tile, int>, Followed> descriptors_;
  std::map<Channel, std::deque<std::set<int>>> running_;
};

} // namespace

void requireInsideBuffers(std::span<const std::byte> stream, const BufferSizes &sizes) {
  ShimFollower shims(sizes);
  for (TransactionReader reader(stream); !reader.atEnd();) {
    const int64_t offset = reader.byteOffset();
    const Instruction instruction = reader.next();
    try {
      std::visit(shims, instruction);
    } catch (const Error &error) {
      throw Error("{} (instruction at byte {})", error.what(), offset);
    }
  }
  shims.requireIdle();
}

} // namespace npuvae::device
