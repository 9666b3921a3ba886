// Passes over large fp32 arrays, on all threads and into memory that is used again.
#pragma once

#include "compiler/support/array.h"
#include "ops/pointwise.h"
#include "support/thread_pool.h"

namespace npuvae::nn {

class ArrayWorkers {
public:
  using Floats = compiler::Floats;

  explicit ArrayWorkers(ThreadPool &pool);

  ThreadPool &pool() const { return pool_; }

  /// `fill` writes all elements in order. The array may outlive the workers.
  Floats make(const Shape &shape, llvm::function_ref<void(float *elements)> fill) const;

  Floats rowMajor(const Floats &array) const;

  // These broadcast to `shape`, and keep the order that the larger operand has in memory.
  Floats add(const Shape &shape, const Floats &left, const Floats &right) const;
  Floats multiply(const Shape &shape, const Floats &left, const Floats &right) const;
  Floats pointwise(const ops::Pointwise &function, const Floats &input) const;

  /// Gives each stretch of `length` elements, in row-major order, a mean square of 1. If it
  /// `centers`, it first gives it a mean of 0.
  Floats normalize(const Floats &input, int64_t length, float epsilon, bool centers = true) const;

private:
  class Spares;

  template <typename Function>
  Floats zip(const Shape &shape, const Floats &left, const Floats &right, Function function) const;

  ThreadPool &pool_;
  std::shared_ptr<Spares> spares_;
};

} // namespace npuvae::nn
