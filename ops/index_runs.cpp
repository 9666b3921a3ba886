#include "ops/index_runs.h"

#include "support/error.h"
#include "support/limits.h"

#include <cmath>

namespace npuvae::ops {

IndexRuns IndexRuns::of(std::span<const int64_t> indices) {
  std::vector<IndexRun> singles;
  for (const int64_t index : indices) {
    if (!singles.empty() && singles.back().first == index)
      ++singles.back().repeats;
    else
      singles.push_back({index, 1});
  }
  IndexRuns result;
  for (std::span<const IndexRun> rest = singles; !rest.empty();) {
    IndexRun run = rest[0];
    const int64_t step = rest.size() > 1 ? rest[1].first - run.first : 1;
    int64_t count = 1;
    while (count < std::ssize(rest) && rest[count].repeats == run.repeats &&
           rest[count].first == run.first + count * step)
      ++count;
    // Any two indices lie some step apart, and the second may start a longer run.
    if (step == 1 || count > 2) {
      run.count = count;
      run.step = step;
    }
    result.runs.push_back(run);
    rest = rest.subspan(run.count);
  }
  return result;
}

IndexRuns IndexRuns::fromNumbers(std::span<const int64_t> numbers) {
  if (numbers.size() % 4 != 0)
    throw Error("a run of indices takes four numbers, but there are {}", numbers.size());
  IndexRuns result;
  for (; !numbers.empty(); numbers = numbers.subspan(4))
    result.runs.push_back({numbers[0], numbers[1], numbers[2], numbers[3]});
  return result;
}

std::vector<int64_t> IndexRuns::numbers() const {
  std::vector<int64_t> result;
  for (const auto [first, count, step, repeats] : runs)
    result.insert(result.end(), {first, count, step, repeats});
  return result;
}

void IndexRuns::requireWithin(int64_t extent) const {
  const auto isInside = [&](double index) {
    return index >= 0 && index < static_cast<double>(extent);
  };
  double total = 0;
  for (const auto [first, count, step, repeats] : runs) {
    const auto start = static_cast<double>(first), length = static_cast<double>(count),
               distance = static_cast<double>(step);
    if (count < 1 || repeats < 1 || !isInside(start) ||
        !isInside(start + (length - 1) * distance) || (step != 1 && !isInside(std::abs(distance))))
      throw Error("an axis of {} has no {} indices from {} in steps of {}, {} times each", extent,
                  count, first, step, repeats);
    total += length * static_cast<double>(repeats);
  }
  if (total < 1 || total > limits::kTensorElements)
    throw Error("there must be 1 to 2^48 indices, but there are {}", total);
}

int64_t IndexRuns::size() const {
  int64_t total = 0;
  for (const IndexRun &run : runs)
    total += run.count * run.repeats;
  return total;
}

std::vector<int64_t> IndexRuns::indices() const {
  std::vector<int64_t> result;
  result.reserve(size());
  for (const auto [first, count, step, repeats] : runs)
    for (int64_t index = 0; index < count; ++index)
      result.insert(result.end(), repeats, first + index * step);
  return result;
}

} // namespace npuvae::ops
