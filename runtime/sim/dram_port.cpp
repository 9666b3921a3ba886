#include "runtime/sim/dram_port.h"

#include "device/timing.h"

#include <algorithm>
#include <array>

namespace npuvae::sim {

using namespace timing;

double portLoadOf(const device::Descriptor &descriptor) {
  int64_t run = 1;
  for (const auto &dimension : descriptor.dimensions) {
    if (dimension.step != run)
      return portLoad(run * device::kWordBytes, dimension.step * device::kWordBytes);
    run *= dimension.wrap;
    if (dimension.wrap == 0 || run >= descriptor.length)
      break;
  }
  return 1;
}

void DramPort::advanceTo(double now) {
  for (Way &way : ways_)
    way.moved += way.rate * (now - now_);
  busyCycles_ += utilisation_ * (now - now_);
  now_ = now;
}

void DramPort::share() {
  const auto givenTo = [](const Way &way) {
    return std::min(way.load * kShimBytesPerCycle, kDramOneWayBytesPerCycle);
  };
  const std::array given = {givenTo(ways_[0]), givenTo(ways_[1])};
  const double bothWays = (given[0] + given[1]) / kDramBothWaysBytesPerCycle;
  utilisation_ =
      std::min(1.0, std::max(bothWays, std::max(given[0], given[1]) / kDramOneWayBytesPerCycle));

  nextEnd_ = std::numeric_limits<double>::infinity();
  for (size_t index = 0; index < ways_.size(); ++index) {
    Way &way = ways_[index];
    if (way.transfers.empty()) {
      // This also keeps rounding errors from adding up.
      way.load = way.rate = way.moved = 0;
      continue;
    }
    way.rate = given[index] / (way.load * std::max(1.0, bothWays));
    const double bytes = std::max(0.0, way.transfers.back().endsAt - way.moved);
    if (const double end = now_ + bytes / way.rate; end < nextEnd_) {
      nextEnd_ = end;
      endsNext_ = index;
    }
  }
}

void DramPort::start(const Transfer &transfer, double now) {
  advanceTo(now);
  Way &way = ways_[transfer.reads ? 1 : 0];
  const UnderWay started{way.moved + transfer.bytes, transfer.load, transfer.id};
  way.transfers.insert(
      std::ranges::find_if(way.transfers,
                           [&](const UnderWay &other) { return other.endsAt <= started.endsAt; }),
      started);
  way.load += transfer.load;
  share();
}

int DramPort::finishNext() {
  advanceTo(nextEnd_);
  Way &way = ways_[endsNext_];
  const UnderWay finished = way.transfers.back();
  way.transfers.pop_back();
  way.load -= finished.load;
  share();
  return finished.id;
}

} // namespace npuvae::sim
