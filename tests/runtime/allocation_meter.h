#pragma once

#include <cstddef>
#include <functional>

namespace npuvae::test {

/// The largest block that any thread of the process asks the heap for while `work` runs.
size_t largestAllocationDuring(const std::function<void()> &work);

size_t heapBytesInUse();

} // namespace npuvae::test
