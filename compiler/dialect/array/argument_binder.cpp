#include "compiler/dialect/array/argument_binder.h"

namespace npuvae::array {

/// An argument may start this much of its reach before the first byte that it is needed for.
constexpr int64_t kGranulesInReach = 256;

ArgumentBinder::ArgumentBinder(int64_t reach)
    : reach_(reach),
      granule_(std::max<int64_t>(reach / kGranulesInReach / device::kBindingAlignment, 1) *
               device::kBindingAlignment) {}

void ArgumentBinder::add(HostByte start) {
  // The other buffers are small enough to be bound whole.
  const bool isScratch = start.buffer == overlay::Argument::Scratch;
  starts_.insert({start.buffer, isScratch ? start.offset / granule_ * granule_ : 0});
}

void ArgumentBinder::add(const ArgumentBinder &other) {
  starts_.insert(other.starts_.begin(), other.starts_.end());
}

std::vector<device::Binding> ArgumentBinder::bindings() const {
  std::vector<device::Binding> bindings;
  for (const auto [buffer, offset] : starts_)
    if (bindings.empty() || bindings.back().buffer != buffer ||
        offset + granule_ > bindings.back().firstByte + reach_)
      bindings.push_back({buffer, offset});
  return bindings;
}

size_t argumentFor(HostByte start, const std::vector<device::Binding> &bindings) {
  const auto after = std::ranges::upper_bound(bindings, start, {}, [](device::Binding binding) {
    return HostByte{binding.buffer, binding.firstByte};
  });
  return after - bindings.begin() - 1;
}

} // namespace npuvae::array
