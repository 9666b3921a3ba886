#pragma once

#include "meta/bundle/model_interface.h"
#include "meta/diff/diff.h"

namespace npuvae::meta {

/// Adds what differs between two bundles' ports, taken in order. Simple interfaces are left to the
/// op lists, since their callers need no names.
void addInterfaceDifferences(Diff &diff, const ModelInterface &before, const ModelInterface &after);

} // namespace npuvae::meta
