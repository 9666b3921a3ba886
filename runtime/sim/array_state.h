#pragma once

#include "npu_kernels/core_program.h"
#include "npu_kernels/host/host_core.h"
#include "runtime/sim/dma_channel.h"

namespace npuvae::sim {

struct Core {
  device::Tile tile;
  core::HostCore hardware;
  core::CoreProgram program;
};

struct Stream {
  DmaChannel *source;
  std::vector<DmaChannel *> sinks;
};

/// Everything on the array, wired as the overlay says and in the state that loading it leaves.
class ArrayState {
public:
  explicit ArrayState(const HostBuffers &host);
  ArrayState(const ArrayState &) = delete;
  ArrayState &operator=(const ArrayState &) = delete;

  /// These throw if there is no such tile or channel.
  TileState &tile(device::Tile tile) { return tiles_[indexOf(tile)]; }
  std::span<DmaChannel> channels(device::Tile tile) { return channels_[indexOf(tile)]; }
  DmaChannel &channel(const device::Channel &id);

  std::span<Core> cores() { return cores_; }
  Core &core(device::Tile tile);

  std::span<const Stream> streams() const { return streams_; }
  /// Null if the overlay routes nothing there.
  const Stream *streamOf(const DmaChannel &channel) const;

private:
  static int indexOf(device::Tile tile);

  HostBuffers host_;
  std::vector<TileState> tiles_;
  std::vector<std::vector<DmaChannel>> channels_;
  std::vector<Core> cores_;
  std::vector<Stream> streams_;
};

} // namespace npuvae::sim
