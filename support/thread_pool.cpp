#include "support/thread_pool.h"

#include "support/error.h"

#include <system_error>
#include <utility>

namespace npuvae {

ThreadPool::ThreadPool(int threads) {
  if (threads == 0)
    threads = static_cast<int>(std::thread::hardware_concurrency());
  // No destructor follows a failure here, and a thread that is dropped unjoined aborts.
  try {
    for (int worker = 1; worker < threads; ++worker)
      workers_.emplace_back([this, worker] { serve(worker); });
  } catch (const std::system_error &error) {
    stopWorkers();
    throw Error("only {} of {} threads could start ({}); ask for fewer, or raise the limits on "
                "memory and processes",
                size(), threads, error.code().message());
  } catch (...) {
    stopWorkers();
    throw;
  }
}

ThreadPool::~ThreadPool() {
  stopWorkers();
}

void ThreadPool::stopWorkers() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  started_.notify_all();
  for (std::thread &worker : workers_)
    worker.join();
}

void ThreadPool::forEach(int64_t count, const Body &body) {
  {
    const std::lock_guard lock(mutex_);
    body_ = &body;
    count_ = count;
    next_ = 0;
    ++loopNumber_;
  }
  if (count > 1)
    started_.notify_all();
  work(0);

  std::unique_lock lock(mutex_);
  finished_.wait(lock, [this] { return busyWorkers_ == 0; });
  body_ = nullptr;
  if (failure_)
    std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::serve(int worker) {
  std::unique_lock lock(mutex_);
  for (uint64_t served = 0;; served = loopNumber_) {
    // A worker that wakes after its loop has ended finds no body and sleeps on.
    started_.wait(lock, [&] { return stopping_ || (body_ && loopNumber_ != served); });
    if (stopping_)
      return;
    ++busyWorkers_;
    lock.unlock();
    work(worker);
    lock.lock();
    if (--busyWorkers_ == 0)
      finished_.notify_one();
  }
}

void ThreadPool::work(int worker) {
  for (int64_t index = next_++; index < count_; index = next_++) {
    try {
      (*body_)(index, worker);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!failure_ || index < failedIndex_) {
        failure_ = std::current_exception();
        failedIndex_ = index;
      }
    }
  }
}

} // namespace npuvae
