#include "runtime/sim/array_state.h"

#include "support/error.h"

#include <algorithm>

namespace npuvae::sim {

using namespace device;

const DmaChannel *Stream::shimEnd() const {
  for (const DmaChannel *end : {source, sinks[0]})
    if (end->id().tile.kind() == TileKind::Shim)
      return end;
  return nullptr;
}

ArrayState::ArrayState(const MappedBuffers &host, std::span<const overlay::Route> routes)
    : host_(host) {
  for (int column = 0; column < kColumns; ++column)
    for (int row = 0; row < kRows; ++row)
      tiles_.emplace_back(Tile{column, row});

  for (TileState &state : tiles_) {
    const Tile tile = state.tile();
    auto &channels = channels_.emplace_back();
    for (const Direction direction : {Direction::S2MM, Direction::MM2S})
      for (int number = 0; number < tile.spec().channels; ++number)
        channels.emplace_back(Channel{tile, direction, number}, state, host_);
    if (tile.kind() == TileKind::Core)
      cores_.push_back({tile, core::HostCore(state.memory(), state.locks()), {}});
  }

  for (const overlay::Route &route : routes) {
    Stream &stream = streams_.emplace_back(Stream{&channel(route.source), {}});
    for (const Channel &sink : route.sinks)
      stream.sinks.push_back(&channel(sink));
  }
}

void ArrayState::forget() {
  isStrict_ = true;
  for (TileState &state : tiles_) {
    state.forget();
    for (DmaChannel &channel : channels(state.tile()))
      channel.forget();
  }
}

int ArrayState::indexOf(Tile tile) {
  if (!tile.exists())
    throw Error("out of bounds: the array has no tile ({},{})", tile.column, tile.row);
  return tile.index();
}

DmaChannel &ArrayState::channel(const Channel &id) {
  const std::span<DmaChannel> all = channels(id.tile);
  const int count = id.tile.spec().channels;
  if (id.number >= count)
    throw Error("out of bounds: there is no {}", id.name());
  return all[static_cast<int>(id.direction) * count + id.number];
}

Core &ArrayState::core(Tile tile) {
  return cores_[tile.column * kCoreRows + tile.row - kFirstCoreRow];
}

const Stream *ArrayState::streamOf(const DmaChannel &channel) const {
  const auto found = std::ranges::find_if(streams_, [&](const Stream &stream) {
    return stream.source == &channel || std::ranges::count(stream.sinks, &channel) != 0;
  });
  return found == streams_.end() ? nullptr : &*found;
}

void ArrayState::requireRunComplete() {
  for (int column = 0; column < kColumns; ++column) {
    for (const DmaChannel &channel : channels({column, kShimRow})) {
      if (channel.hasTasks())
        throw Error("unfinished run: the stream ends while {} has a task", channel.id().name());
      if (channel.tokens() != 0)
        throw Error("unfinished run: nothing waits for a token from {}", channel.id().name());
    }
  }
  for (const Core &core : cores())
    if (core.program.runsScript())
      throw Error("unfinished run: the stream ends while {} runs a script", core.tile.name());
  for (const Stream &stream : streams()) {
    stream.source->requireNothingInFlight();
    if (isStrict_)
      stream.source->requireAllRead(LockSet().set());
    for (const DmaChannel *sink : stream.sinks)
      sink->requireNothingInFlight();
  }
}

} // namespace npuvae::sim
