// Lets temporary files be removed before Ctrl-C, SIGTERM or SIGHUP ends the process.
#pragma once

namespace npuvae {

/// For a program's `main`. Without it the rest has no effect, so the library leaves its host's
/// signals alone. A signal that is ignored stays so.
void handleInterruptions();

/// Between these two, a signal is only noted. The outermost `resume` then ends the process by it.
void delayInterruptions();
void resumeInterruptions();

/// The signal that was noted, or 0. It breaks a wait with EINTR, which should then not go on.
int pendingInterruption();

} // namespace npuvae
