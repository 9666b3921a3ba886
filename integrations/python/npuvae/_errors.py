class Error(Exception):
    """Every failure of npuvae. The message names the cause and, if any, the remedy."""


class InvalidArgumentError(Error, ValueError):
    """A wrong shape or type, an option out of range, or a latent that is not finite."""


class BadBundleError(Error):
    """The bundle is missing, unreadable, damaged, or of a newer format."""


class BackendUnavailableError(Error):
    """The back end cannot run this bundle on this machine. Another one may."""


class BackendFailedError(Error):
    """The back end failed while decoding."""


class CancelledError(Error):
    """The decode's `cancel` event was set."""


class BusyError(Error):
    """The decoder is in the middle of another decode."""


class OutOfMemoryError(Error, MemoryError):
    """The decoder's weights and working memory do not fit."""


class CompileError(Error):
    """The model could not be compiled."""


class CompileWarning(UserWarning):
    """The model was compiled with a reservation, such as that it runs on the CPU only."""


class FallbackWarning(UserWarning):
    """The machine has an NPU, but the "auto" back end had to choose the CPU."""


class VaeWarning(UserWarning):
    """A Vae gave its result with a reservation, such as that the latent looks scaled."""
