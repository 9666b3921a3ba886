"""Lets Ctrl-C stop a long call into the library.

Python raises KeyboardInterrupt wherever the main thread next runs Python code. Inside a ctypes
callback it would be printed and dropped. So the call runs on a thread of its own, and each of its
reports is answered by the caller's thread, where exceptions behave as usual.
"""

import threading
from collections.abc import Callable
from queue import SimpleQueue

Report = Callable[[float], bool]
"""Takes the finished fraction, and returns whether to stop. Nothing is reported after a stop."""


def call_interruptibly(work: Callable[[Report], None], report: Report) -> None:
    """Calls `work(report)`, with `report` running on this thread and its exceptions stopping it."""
    fractions: SimpleQueue[float | None] = SimpleQueue()
    answers: SimpleQueue[bool] = SimpleQueue()
    failures: list[Exception] = []

    def relay(fraction: float) -> bool:
        fractions.put(fraction)
        return answers.get()

    def run() -> None:
        try:
            work(relay)
        except Exception as failure:
            failures.append(failure)
        finally:
            fractions.put(None)

    worker = threading.Thread(target=run, name="npuvae")
    try:
        worker.start()
        while (fraction := fractions.get()) is not None:
            answers.put(report(fraction))
    finally:
        answers.put(True)
        if worker.is_alive():
            worker.join()
    if failures:
        raise failures.pop()
