#include "meta/diff/weight_changes.h"

#include "ops/interpreter.h"

#include <cmath>

namespace npuvae::meta {
namespace {

struct Squares {
  double ofOld = 0;
  double ofChange = 0;

  double size() const { return ofOld > 0 ? std::sqrt(ofChange / ofOld) : ofChange > 0 ? 1 : 0; }
};

/// Nothing if the name does not tell one op.
std::vector<reference::FloatTensor> constantsOf(const ops::OpList &list, const std::string &name) {
  if (std::ranges::count(list.ops, name, &ops::Op::name) != 1)
    return {};
  return reference::decodeConstants(list, *std::ranges::find(list.ops, name, &ops::Op::name));
}

} // namespace

void measureWeightChanges(Diff &diff, const ops::OpList &before, const ops::OpList &after) {
  for (Difference &difference : diff.differences) {
    if (std::ranges::none_of(difference.changes,
                             [](const Change &c) { return c.constant.has_value(); }))
      continue;
    const auto old = constantsOf(before, difference.nameBefore),
               now = constantsOf(after, difference.name);
    if (old.empty() || !std::ranges::equal(old, now, {}, &reference::FloatTensor::shape,
                                           &reference::FloatTensor::shape))
      continue;
    Squares all;
    for (size_t index = 0; index < old.size(); ++index) {
      Squares own;
      for (size_t at = 0; at < old[index].values.size(); ++at) {
        const double value = old[index].values[at], change = now[index].values[at] - value;
        own = {own.ofOld + value * value, own.ofChange + change * change};
      }
      all = {all.ofOld + own.ofOld, all.ofChange + own.ofChange};
      for (Change &change : difference.changes)
        if (change.constant == index && std::isfinite(own.ofOld + own.ofChange))
          change.size = own.size();
    }
    if (std::isfinite(all.ofOld + all.ofChange))
      difference.size = all.size();
  }
}

} // namespace npuvae::meta
