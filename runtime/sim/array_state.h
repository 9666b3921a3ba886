#pragma once

#include "npu_kernels/core_program.h"
#include "npu_kernels/host/host_core.h"
#include "runtime/sim/dma_channel.h"

namespace npuvae::sim {

struct Core {
  device::Tile tile;
  core::HostCore hardware;
  core::CoreProgram program{};
};

struct Stream {
  DmaChannel *source;
  std::vector<DmaChannel *> sinks;

  /// Null if the stream stays on the array.
  const DmaChannel *shimEnd() const;
};

/// Everything on the array, wired by these routes and in the state that a run's preamble leaves.
class ArrayState {
public:
  ArrayState(const MappedBuffers &host, std::span<const overlay::Route> routes);
  ArrayState(const ArrayState &) = delete;
  ArrayState &operator=(const ArrayState &) = delete;

  void map(const MappedBuffers &host) { host_ = host; }

  /// Before a run: another program may have had the array, so only what loading the overlay sets
  /// can be relied on. From then on the array is also strict.
  void forget();
  /// Whether it refuses forms that may work, but that nobody has reported from silicon.
  bool isStrict() const { return isStrict_; }

  /// These throw if there is no such tile or channel.
  TileState &tile(device::Tile tile) { return tiles_[indexOf(tile)]; }
  std::span<DmaChannel> channels(device::Tile tile) { return channels_[indexOf(tile)]; }
  DmaChannel &channel(const device::Channel &id);

  std::span<Core> cores() { return cores_; }
  Core &core(device::Tile tile);

  std::span<const Stream> streams() const { return streams_; }
  /// Null if the overlay routes nothing there.
  const Stream *streamOf(const DmaChannel &channel) const;

  /// Throws if a run that ended now would leave work behind.
  void requireRunComplete();

private:
  static int indexOf(device::Tile tile);

  MappedBuffers host_;
  bool isStrict_ = false;
  std::vector<TileState> tiles_;
  std::vector<std::vector<DmaChannel>> channels_;
  std::vector<Core> cores_;
  std::vector<Stream> streams_;
};

} // namespace npuvae::sim
