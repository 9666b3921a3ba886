#include "support/thread_pool.h"

#include "support/error.h"

#include <gmock/gmock.h>

namespace npuvae {
namespace {

TEST(ThreadPool, RunsEachIndexOnceAndNeverSharesAWorker) {
  ThreadPool pool(4);
  std::vector<std::atomic<bool>> busy(pool.size());
  for (int count = 0; count < 200; ++count) {
    std::vector<int> calls(count);
    pool.forEach(count, [&](int64_t index, int worker) {
      EXPECT_FALSE(busy.at(worker).exchange(true));
      ++calls[index];
      busy[worker] = false;
    });
    EXPECT_THAT(calls, testing::Each(1));
  }
}

TEST(ThreadPool, RethrowsTheFailureOfTheLowestIndex) {
  ThreadPool pool(3);
  const auto failFromSeven = [](int64_t index, int) {
    if (index >= 7)
      throw Error("index {}", index);
  };
  EXPECT_THAT([&] { pool.forEach(100, failFromSeven); }, testing::ThrowsMessage<Error>("index 7"));
  EXPECT_NO_THROW(pool.forEach(7, failFromSeven));
}

} // namespace
} // namespace npuvae
