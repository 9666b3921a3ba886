#pragma once

#include "tools/doctor/ladder.h"

namespace npuvae::tool {

/// What DMAs do only in pictures too large for a rung. It is written by hand, and uses no core:
/// each column queues three chunks through one buffer of its memtile, and sends each back twice,
/// first in another order.
Rung makeQueuesRung();

} // namespace npuvae::tool
