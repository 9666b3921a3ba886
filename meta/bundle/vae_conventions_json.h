// The manifest's key "vae".
#pragma once

#include "meta/bundle/vae_conventions.h"
#include "support/json.h"

namespace npuvae::meta {

Json toJson(const VaeConventions &conventions);
VaeConventions readConventions(const Json &json);

} // namespace npuvae::meta
