// What the core program needs of a simulated core, besides the AIE API. device/ has the real one's.
#pragma once

#include "npu_kernels/host/host_core.h"
#include "npu_kernels/loop_pointers.h"
#include "support/error.h"

#include <type_traits>

namespace npuvae::core::platform {

/// One program serves every set here, and the simulator refuses what a run's set lacks.
constexpr KernelSets kLinkedSets = kInEverySet;

template <typename T>
T *pointerTo(int32_t address) {
  return reinterpret_cast<T *>(HostCore::current().pointerTo(address));
}

template <typename T>
T &objectAt(int32_t address) {
  return *reinterpret_cast<T *>(HostCore::current().checkedAccess(address, sizeof(T), alignof(T)));
}

inline void require(bool condition, const char *otherwise) {
  if (!condition)
    throw Error("{}", otherwise);
}

template <int Least, typename Body>
void repeatProducts(int32_t count, const Body &body) {
  require(count >= Least, "a pipelined loop has too few rounds");
  for (int32_t round = 0; round < count; ++round)
    body();
}

template <typename Body>
void runLoop(Loop loop, const Body &body) {
  HostCore &core = HostCore::current();
  const Work around = std::exchange(core.work, {});
  for (int32_t round = 0; round < loop.rounds; ++round)
    body();
  loop.work = std::exchange(core.work, around);
  if (core.loops != nullptr)
    core.loops->push_back(loop);
}

template <typename Body>
void repeatCompactly(int32_t count, const Body &body) {
  require(count > 0, "a kernel's count must be positive");
  runLoop({.form = Loop::Compact, .rounds = count}, body);
}

template <int Rounds, typename Body, typename... Held>
void repeatPipelined(const LoopPointers &first, Body body, Held &...held) {
  static_assert(std::is_empty_v<Body>, "what a pipelined loop holds must be passed to it");
  constexpr int kVectors = (0 + ... + (sizeof(Held) >= kPixelBytes ? 1 : 0));
  LoopPointers at = first;
  runLoop({.form = Loop::Pipelined, .rounds = Rounds, .heldVectors = kVectors},
          [&] { body(at, held...); });
  for (const auto source : {&LoopPointers::from, &LoopPointers::other})
    require(first.to == nullptr || first.*source == nullptr || at.to <= first.*source ||
                at.*source <= first.to || (first.to <= first.*source && at.to <= at.*source),
            "a pipelined loop overwrites what it has yet to read");
}

/// Room for a T where the core has its stack.
template <typename T>
class Frame {
public:
  Frame() { core_.firstAddress -= sizeof(T); }
  ~Frame() { core_.firstAddress += sizeof(T); }
  Frame(const Frame &) = delete;
  Frame &operator=(const Frame &) = delete;

  char *pointer() { return pointerTo<char>(address_); }

private:
  HostCore &core_ = HostCore::current();
  int32_t address_ = core_.firstAddress - sizeof(T);
};

inline bool acquire(int lock, int value) {
  return HostCore::current().acquire(lock, value);
}

inline void release(int lock, int value) {
  HostCore::current().release(lock, value);
}

} // namespace npuvae::core::platform
