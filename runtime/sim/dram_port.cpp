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
  for (Transfer &transfer : transfers_)
    transfer.bytes = std::max(0.0, transfer.bytes - transfer.rate * (now - now_));
  busyCycles_ += utilisation_ * (now - now_);
  now_ = now;
}

void DramPort::share() {
  std::array<double, 2> asked{};
  for (const Transfer &transfer : transfers_)
    asked[transfer.reads ? 1 : 0] += transfer.load * kShimBytesPerCycle;
  const std::array given = {std::min(asked[0], kDramOneWayBytesPerCycle),
                            std::min(asked[1], kDramOneWayBytesPerCycle)};
  const double bothWays = (given[0] + given[1]) / kDramBothWaysBytesPerCycle;
  utilisation_ =
      std::min(1.0, std::max(bothWays, std::ranges::max(given) / kDramOneWayBytesPerCycle));

  nextEnd_ = std::numeric_limits<double>::infinity();
  for (size_t index = 0; index < transfers_.size(); ++index) {
    Transfer &transfer = transfers_[index];
    const size_t way = transfer.reads ? 1 : 0;
    transfer.rate = kShimBytesPerCycle * given[way] / (asked[way] * std::max(1.0, bothWays));
    if (const double end = now_ + transfer.bytes / transfer.rate; end < nextEnd_) {
      nextEnd_ = end;
      endsNext_ = index;
    }
  }
}

void DramPort::start(const Transfer &transfer, double now) {
  advanceTo(now);
  transfers_.push_back(transfer);
  share();
}

int DramPort::finishNext() {
  advanceTo(nextEnd_);
  const int id = transfers_[endsNext_].id;
  transfers_.erase(transfers_.begin() + static_cast<ptrdiff_t>(endsNext_));
  share();
  return id;
}

} // namespace npuvae::sim
