#pragma once

#include "meta/diff/diff.h"
#include "ops/op_list.h"

namespace npuvae::meta {

/// Gives each change of weights its size: the root mean square of the change over that of the old
/// values, or 1 where those were all zeros. The lists are those whose dd_meta the diff compares.
void measureWeightChanges(Diff &diff, const ops::OpList &before, const ops::OpList &after);

} // namespace npuvae::meta
