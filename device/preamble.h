#pragma once

#include "device/transaction.h"

namespace npuvae::device {

/// What every run starts with. Another program may have had the array since the last run, and
/// loading an overlay leaves the shims' and memtiles' DMAs as they are. After this no channel has a
/// task or a mode, tokens reach the firmware, and no ring of a core has a filled slot.
const std::vector<Write> &preamble();

} // namespace npuvae::device
