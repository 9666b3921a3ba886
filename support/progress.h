#pragma once

#include <functional>

namespace npuvae {

/// Told the finished fraction of long work, from 0 to 1, on the thread that started the work.
/// May be empty.
using Progress = std::function<void(double fraction)>;

} // namespace npuvae
