#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace npuvae {

/// Runs the iterations of one loop at a time on a fixed set of threads, the caller's included.
class ThreadPool {
public:
  /// `worker` is below size() and is never shared by two calls at once, so it can pick a scratch.
  using Body = std::function<void(int64_t index, int worker)>;

  /// Zero threads means one per processor.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const { return static_cast<int>(workers_.size()) + 1; }

  /// Calls `body` for each index below `count`. Rethrows the exception of the lowest index.
  void forEach(int64_t count, const Body &body);

private:
  void stopWorkers();
  void serve(int worker);
  void work(int worker);

  std::mutex mutex_;
  std::condition_variable started_;
  std::condition_variable finished_;
  const Body *body_ = nullptr;
  int64_t count_ = 0;
  std::atomic<int64_t> next_ = 0;
  uint64_t loopNumber_ = 0;
  int busyWorkers_ = 0;
  bool stopping_ = false;
  std::exception_ptr failure_;
  int64_t failedIndex_ = 0;
  std::vector<std::thread> workers_;
};

} // namespace npuvae
