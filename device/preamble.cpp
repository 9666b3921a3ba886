#include "device/preamble.h"

#include "device/core_abi.h"
#include "device/overlay.h"

namespace npuvae::device {
namespace {

void claim(Tile tile, std::vector<Write> &writes) {
  // Even a channel without a route could take a lock, if it were left a task.
  for (const Direction direction : {Direction::MM2S, Direction::S2MM}) {
    for (int number = 0; number < tile.spec().channels; ++number) {
      const Channel channel{tile, direction, number};
      if (tile.kind() == TileKind::Shim)
        writes.push_back({channel.controlRegister(), overlay::kShimControl});
      else
        for (const Write &write : resetOf(channel))
          writes.push_back(write);
    }
  }
  if (tile.kind() == TileKind::Core)
    for (const int filled : {coreLock(core::Fifo::Activations), coreLock(core::Fifo::Weights),
                             dmaLock(core::Fifo::Results)})
      writes.push_back({tile.lockRegister(filled), 0});
}

} // namespace

const std::vector<Write> &preamble() {
  static const std::vector<Write> kWrites = [] {
    std::vector<Write> writes;
    for (int column = 0; column < kColumns; ++column)
      for (int row = 0; row < kRows; ++row)
        claim({column, row}, writes);
    return writes;
  }();
  return kWrites;
}

} // namespace npuvae::device
