"""Lets Ctrl-C stop a long call into the library.

Python raises KeyboardInterrupt wherever the main thread next runs Python code. Inside a ctypes
callback it would be printed and dropped. So the call runs on a thread of its own, and each of its
reports is answered by the caller's thread, where exceptions behave as usual.
"""

import threading
from collections.abc import Callable
from queue import SimpleQueue

Report = Callable[[], bool]
"""Returns whether to stop. Nothing is reported after a stop."""

Relay = Callable[[Report], bool]
"""Has the caller's thread make the report, and returns its answer."""


def call_interruptibly(work: Callable[[Relay], None]) -> None:
    """Calls `work(relay)`. Its reports run on this thread, and their exceptions stop it."""
    reports: SimpleQueue[Report | None] = SimpleQueue()
    answers: SimpleQueue[bool] = SimpleQueue()
    failures: list[Exception] = []

    def relay(report: Report) -> bool:
        reports.put(report)
        return answers.get()

    def run() -> None:
        try:
            work(relay)
        except Exception as failure:
            failures.append(failure)
        finally:
            reports.put(None)

    worker = threading.Thread(target=run, name="npuvae")
    try:
        worker.start()
        while (report := reports.get()) is not None:
            answers.put(report())
    finally:
        answers.put(True)
        if worker.is_alive():
            worker.join()
    if failures:
        raise failures.pop()
