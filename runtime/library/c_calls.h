// What every function of the C API does on its way in and out.
#pragma once

#include "runtime/decoder.h"
#include "runtime/library/progress_reporter.h"
#include "runtime/status_error.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>

namespace npuvae::runtime {

/// The structs' sizes in the first release. They have no padding, and must never end in any: an
/// older caller leaves it unset, and a later field would lie in it.
constexpr size_t kFirstOpenOptionsSize = offsetof(npuvae_open_options, threads) + sizeof(int32_t);
constexpr size_t kFirstDecodeOptionsSize =
    offsetof(npuvae_decode_options, progress_interval_seconds) + sizeof(double);
/// A larger `struct_size` was never set.
constexpr size_t kMaxOptionsSize = 4096;

inline thread_local const char *lastError = "";

inline npuvae_status fail(npuvae_status status, const char *message) noexcept {
  thread_local std::string kept;
  try {
    lastError = kept.assign(message).c_str();
  } catch (const std::bad_alloc &) {
    lastError = "out of memory";
  }
  return status;
}

template <typename Work>
npuvae_status statusOf(const Work &work) noexcept {
  try {
    work();
    return NPUVAE_OK;
  } catch (const StatusError &error) {
    return fail(error.status(), error.what());
  } catch (const Cancelled &) {
    return fail(NPUVAE_CANCELLED, "the decode was cancelled");
  } catch (const std::bad_alloc &) {
    return fail(NPUVAE_OUT_OF_MEMORY, "out of memory; try a smaller picture or batch");
  } catch (const std::exception &error) {
    return fail(NPUVAE_UNEXPECTED, error.what());
  } catch (...) {
    return fail(NPUVAE_UNEXPECTED, "an exception of unknown type was thrown");
  }
}

template <typename T>
T *nonNull(T *pointer, std::string_view name) {
  if (!pointer)
    throw StatusError(NPUVAE_INVALID_ARGUMENT, "the {} is a null pointer", name);
  return pointer;
}

/// Reads a struct that the caller's header may have made shorter or longer than ours.
template <typename Options>
Options readOptions(const Options *given, size_t firstSize) {
  Options options{};
  if (!given)
    return options;
  const size_t size = given->struct_size;
  if (size < firstSize || size > kMaxOptionsSize)
    throw StatusError(NPUVAE_INVALID_ARGUMENT,
                      "the options' struct_size is {}; set it to the sizeof of the struct", size);
  const std::span bytes(reinterpret_cast<const char *>(given), size);
  const size_t known = std::min(size, sizeof options);
  if (std::ranges::any_of(bytes.subspan(known), [](char byte) { return byte != 0; }))
    throw StatusError(NPUVAE_INVALID_ARGUMENT,
                      "an option is set that npuvae {} does not know; install a newer release",
                      npuvae_version());
  std::memcpy(&options, given, known);
  return options;
}

inline DecoderOptions toDecoderOptions(npuvae_backend backend, int threads) {
  if (!npuvae_backend_name(backend))
    throw StatusError(NPUVAE_INVALID_ARGUMENT, "there is no back end number {}", backend);
  return {.backend = static_cast<BackendKind>(backend), .threads = threads};
}

template <typename Decode>
void reportingProgress(const npuvae_decode_options *options, const Decode &decode) {
  const npuvae_decode_options known = readOptions(options, kFirstDecodeOptionsSize);
  if (!(known.progress_interval_seconds >= 0))
    throw StatusError(NPUVAE_INVALID_ARGUMENT,
                      "the progress interval is {} seconds; it must be 0 or more",
                      known.progress_interval_seconds);
  ProgressReporter reporter(known);
  decode([&](double fraction) { reporter.advance(fraction); });
  reporter.finish();
}

/// Unlike a mutex, this also refuses a decode from the progress callback of the same decoder.
class ExclusiveUse {
public:
  explicit ExclusiveUse(std::atomic_flag &inUse) : inUse_(inUse) {
    if (inUse.test_and_set())
      throw StatusError(NPUVAE_BUSY, "the decoder is already decoding; open one for each thread");
  }
  ExclusiveUse(const ExclusiveUse &) = delete;
  ExclusiveUse &operator=(const ExclusiveUse &) = delete;
  ~ExclusiveUse() { inUse_.clear(); }

private:
  std::atomic_flag &inUse_;
};

/// A handle that serves one call at a time, in the process that opened it.
class ProcessBound {
public:
  /// After a fork its threads are gone, and waiting for them would never end.
  bool isInThisProcess() const { return process_ == getpid(); }

  ExclusiveUse claim() {
    if (!isInThisProcess())
      throw StatusError(NPUVAE_INVALID_ARGUMENT,
                        "the decoder was opened before a fork; open another in this process");
    return ExclusiveUse(inUse_);
  }

private:
  std::atomic_flag inUse_;
  pid_t process_ = getpid();
};

} // namespace npuvae::runtime
