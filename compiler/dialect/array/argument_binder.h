// An offset into an argument has 32 bits, and a run has five arguments. So each run of a program
// with a larger scratch takes only the stretches of it in which its descriptors start.
#pragma once

#include "device/device_program.h"

#include <set>

namespace npuvae::array {

/// A byte of a host buffer.
struct HostByte {
  overlay::Argument buffer;
  int64_t offset;

  friend auto operator<=>(const HostByte &, const HostByte &) = default;
};

class ArgumentBinder {
public:
  /// Offsets into the scratch's arguments stay below `reach`.
  explicit ArgumentBinder(int64_t reach);

  /// Notes where a descriptor starts.
  void add(HostByte start);
  void add(const ArgumentBinder &other);

  /// The fewest arguments that reach all of those, in the order of their buffers and bytes.
  std::vector<device::Binding> bindings() const;

private:
  int64_t reach_;
  int64_t granule_;
  /// Each is rounded down to a granule.
  std::set<HostByte> starts_;
};

/// The number of the argument through which a run with these bindings reaches the byte.
size_t argumentFor(HostByte start, const std::vector<device::Binding> &bindings);

} // namespace npuvae::array
