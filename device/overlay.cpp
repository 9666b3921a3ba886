#include "device/overlay.h"

#include "device/core_abi.h"

#include <fmt/format.h>

namespace npuvae::overlay {
namespace {

using namespace device;

/// Raise it with any change to routes() or to the tokens' controller id.
constexpr int kRoutesVersion = 2;

} // namespace

std::vector<Route> routes() {
  std::vector<Route> all;
  for (int column = 0; column < kColumns; ++column) {
    const Tile shim{column, kShimRow};
    const Tile memtile{column, kMemtileRow};
    all.push_back({kActivations.shim.on(shim), {kActivations.memtileIn.on(memtile)}});

    Route broadcast{kActivations.memtileOut.on(memtile), {}};
    for (int row = 0; row < kCoreRows; ++row) {
      const Tile core{column, kFirstCoreRow + row};
      broadcast.sinks.push_back(kActivations.core.on(core));
      all.push_back({resultPath(row).core.on(core), {resultPath(row).memtileIn.on(memtile)}});
    }
    all.push_back(broadcast);
    all.push_back({resultPath(0).memtileOut.on(memtile), {resultPath(0).shim.on(shim)}});
  }
  for (int row = 0; row < kCoreRows; ++row) {
    const Tile shim{row * kWeightColumnStride, kShimRow};
    const Tile memtile{shim.column, kMemtileRow};
    all.push_back({kWeights.shim.on(shim), {kWeights.memtileIn.on(memtile)}});

    Route broadcast{kWeights.memtileOut.on(memtile), {}};
    for (int column = 0; column < kColumns; ++column)
      broadcast.sinks.push_back(kWeights.core.on({column, kFirstCoreRow + row}));
    all.push_back(broadcast);
  }
  return all;
}

std::string identity() {
  return fmt::format("xdna2-{}x{}-routes{}-core{}", kColumns, kCoreRows, kRoutesVersion,
                     core::kAbiVersion);
}

} // namespace npuvae::overlay
