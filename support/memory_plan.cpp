#include "support/memory_plan.h"

#include "support/integer_math.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace npuvae {

MemoryPlan planMemory(std::span<const Lifetime> lifetimes) {
  constexpr int64_t kAlignment = 64;
  std::vector<size_t> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return std::pair(-lifetimes[i].bytes, i); });

  MemoryPlan plan{std::vector<int64_t>(lifetimes.size()), 0};
  std::multimap<int64_t, Lifetime> placedByOffset;
  for (const size_t index : order) {
    const Lifetime &tensor = lifetimes[index];
    int64_t offset = 0;
    for (const auto &[start, other] : placedByOffset) {
      if (start >= offset + tensor.bytes)
        break;
      if (other.first <= tensor.last && tensor.first <= other.last)
        offset = std::max(offset, roundUp(start + other.bytes, kAlignment));
    }
    placedByOffset.emplace(offset, tensor);
    plan.offsets[index] = offset;
    plan.bytes = std::max(plan.bytes, offset + tensor.bytes);
  }
  return plan;
}

} // namespace npuvae
