#include "runtime/sim/register_shadow.h"

#include "device/core_abi.h"
#include "support/bytes.h"
#include "support/error.h"

#include <algorithm>

namespace npuvae::sim {

using namespace device;

void RegisterShadow::note(const Instruction &instruction) {
  if (const auto *write = std::get_if<Write>(&instruction)) {
    words_[write->address] = write->value;
  } else if (const auto *masked = std::get_if<MaskWrite>(&instruction)) {
    uint32_t &word = words_[masked->address];
    word = (word & ~masked->mask) | (masked->value & masked->mask);
  } else if (const auto *block = std::get_if<BlockWrite>(&instruction)) {
    auto next = words_.lower_bound(block->address);
    for (uint32_t address = block->address; const uint32_t word : block->words) {
      next = std::next(words_.insert_or_assign(next, address, word));
      address += kWordBytes;
    }
  }
}

void RegisterShadow::copyWords(uint32_t address, std::span<uint32_t> to) const {
  for (auto word = words_.lower_bound(address);
       word != words_.end() && word->first < address + to.size_bytes(); ++word)
    to[(word->first - address) / kWordBytes] = word->second;
}

Chain RegisterShadow::chainFrom(Tile tile, int firstDescriptor) const {
  Chain chain;
  for (int id = firstDescriptor; !chain.loops;
       chain.loops = std::ranges::count(chain.ids, id) > 0) {
    DescriptorWords words{};
    copyWords(tile.descriptorRegister(id), std::span(words).first(tile.spec().descriptorWords));
    const Descriptor &descriptor = chain.descriptors.emplace_back(decode(words, tile.kind()));
    if (!descriptor.valid)
      throw Error("bad descriptor: {} has no valid descriptor {}", tile.name(), id);
    chain.ids.push_back(id);
    if (!descriptor.hasNext)
      break;
    id = static_cast<int>(descriptor.next);
  }
  return chain;
}

std::vector<std::byte> RegisterShadow::scriptMemoryOf(Tile core) const {
  // A step is read whole, even where it ends early.
  std::vector<uint32_t> words((core::kFirstBufferAddress + sizeof(core::Step)) / kWordBytes);
  copyWords(core.address(0), words);
  return copyAsBytes(words);
}

} // namespace npuvae::sim
