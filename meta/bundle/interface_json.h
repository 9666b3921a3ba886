// A model's interface as the manifest spells it.
#pragma once

#include "meta/bundle/model_interface.h"
#include "support/json.h"

namespace npuvae::meta {

/// The keys `input` and `output` in the simple form, and else `inputs`, `outputs` and `state`.
Json toJson(const ModelInterface &interface, bool isSimple);

ModelInterface readInterface(const Json &manifest, bool isSimple);

} // namespace npuvae::meta
