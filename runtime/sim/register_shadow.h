#pragma once

#include "device/descriptor.h"
#include "device/transaction.h"

#include <map>

namespace npuvae::sim {

/// The descriptors of a task, in order.
struct Chain {
  std::vector<int> ids;
  std::vector<device::Descriptor> descriptors;
  /// The last leads back to one of them, so only a reset ends the task.
  bool loops = false;
};

/// What a stream has last written to each register. Nothing runs, so this is the array as the
/// stream sets it up, before DMAs and cores change it.
class RegisterShadow {
public:
  void note(const device::Instruction &instruction);

  /// By address.
  const std::map<uint32_t, uint32_t> &words() const { return words_; }

  /// Throws if a descriptor on the way is not valid.
  Chain chainFrom(device::Tile tile, int firstDescriptor) const;

  /// The start of a core's memory, with all of its script. What is not written is zero.
  std::vector<std::byte> scriptMemoryOf(device::Tile core) const;

private:
  void copyWords(uint32_t address, std::span<uint32_t> to) const;

  std::map<uint32_t, uint32_t> words_;
};

} // namespace npuvae::sim
