// The overlay: the routes that never change, and what each channel is for. With the core program
// (device/core_abi.h) it is all that is fixed on the array. docs/overlay.md draws it.
#pragma once

#include "device/xdna2.h"

#include <vector>

namespace npuvae::overlay {

/// The host buffers. They are also a run's arguments, in this order, unless it has bindings.
enum class Argument : uint8_t { Input, Output, Scratch, Weights };
constexpr int kArguments = 4;
constexpr const char *kArgumentNames[kArguments] = {"input", "output", "scratch", "weights"};
/// The firmware translates the addresses of no more arguments than these.
constexpr int kMaxArguments = 5;

/// A token is a packet with its channel's controller id, and the overlay routes only this one. It
/// is the id that mlir-aie gives a shim.
constexpr uint32_t kShimControllerId = 15;
/// All that a shim channel's control register holds.
constexpr uint32_t kShimControl = kShimControllerId << device::kControllerIdShift;

/// A channel of some tile.
struct Port {
  device::Direction direction;
  int number;

  device::Channel on(device::Tile tile) const { return {tile, direction, number}; }

  friend bool operator==(const Port &, const Port &) = default;
};

/// The ports that data passes on its way from DRAM to the cores, or back.
struct Path {
  Port shim;
  Port memtileIn;
  Port memtileOut;
  Port core;
};

using enum device::Direction;

/// Every memtile broadcasts activations to the four cores of its column. Its even and odd channels
/// have half of the descriptors each, and these two need the most, so one is odd.
constexpr Path kActivations = {{MM2S, 0}, {S2MM, 1}, {MM2S, 0}, {S2MM, 0}};

/// One memtile per core row broadcasts weights to the eight cores of that row.
constexpr Path kWeights = {{MM2S, 1}, {S2MM, 0}, {MM2S, 1}, {S2MM, 1}};

/// Every core has a stream of its own to its memtile, where the four are joined.
constexpr Path resultPath(int coreRow) {
  return {{S2MM, 0}, {S2MM, 2 + coreRow}, {MM2S, 3}, {MM2S, 0}};
}

/// Core rows count from 0.
constexpr int kWeightColumnStride = device::kColumns / device::kCoreRows;

/// A circuit-switched stream. It moves at the pace of its slowest sink.
struct Route {
  device::Channel source;
  std::vector<device::Channel> sinks;
};

std::vector<Route> routes();

/// Streams run only on overlays with the identity that they were compiled for. The overlays of all
/// kernel sets share it.
std::string identity();

} // namespace npuvae::overlay
