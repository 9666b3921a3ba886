// Gives state a place of its own in a plan, where it lasts from one decode to the next.
#pragma once

#include "runtime/cpu/plan.h"
#include "runtime/image_backend.h"

namespace npuvae::cpu {

/// Each new state is checked by a CarryStage.
///
/// A stream has one place for each state. The new value is written there if the old one is dead by
/// then, and otherwise copied there as soon as it is. Any other decoder has two places, which the
/// back end swaps after a decode.
void keepState(Plan &plan, const ops::OpList &list, const runtime::KeptState &state);

} // namespace npuvae::cpu
