#include "support/interruptions.h"

#include <atomic>
#include <csignal>

namespace npuvae {
namespace {

std::atomic<int> openDelays = 0;
std::atomic<int> notedSignal = 0;

/// A shell tells Ctrl-C from a failure by the signal, so an exit status would not do.
void dieBy(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void onInterruption(int signal) {
  notedSignal = signal;
  if (openDelays == 0)
    dieBy(signal);
}

} // namespace

void handleInterruptions() {
  struct sigaction action{};
  action.sa_handler = onInterruption;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP})
    if (struct sigaction previous{};
        sigaction(signal, nullptr, &previous) == 0 && previous.sa_handler != SIG_IGN)
      sigaction(signal, &action, nullptr);
}

void delayInterruptions() {
  ++openDelays;
}

void resumeInterruptions() {
  if (--openDelays == 0 && notedSignal != 0)
    dieBy(notedSignal);
}

int pendingInterruption() {
  return notedSignal;
}

} // namespace npuvae
