"""Signals and the process's limits end a command cleanly, and lose nothing."""

import fcntl
import os
import resource
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from harness import (
    INTERRUPTIONS,
    NPUVAE,
    compile_model,
    error_of,
    files_in,
    heed_signals,
    write_tiny_model,
)

pytestmark = pytest.mark.usefixtures("own_folder")


def leftovers() -> list[Path]:
    return list(Path().glob("*.partial-*"))


def limit_file_size() -> None:
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))


def leave_room_for_few_threads() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
    resource.setrlimit(resource.RLIMIT_STACK, (8 << 20, 8 << 20))


@contextmanager
def compile_that_waits_for_a_reader(
    bundle: Path, prepare: Callable[[], object] = heed_signals
) -> Iterator[subprocess.Popen[bytes]]:
    """It has begun to write its temporary folder, and cannot finish inside the block."""
    model = write_tiny_model(Path("other.onnx"), seed=1)
    reader = os.open(bundle, os.O_RDONLY)
    fcntl.flock(reader, fcntl.LOCK_SH)
    command = [NPUVAE, "compile-model", model, "-o", bundle]
    with subprocess.Popen(command, preexec_fn=prepare) as process:
        try:
            while not leftovers():
                assert process.poll() is None
                time.sleep(0.01)
            yield process
        finally:
            os.close(reader)


@pytest.mark.parametrize("number", INTERRUPTIONS)
def test_an_interrupted_compile_leaves_nothing(tiny_bundle: Path, number: int) -> None:
    before = files_in(tiny_bundle)
    with compile_that_waits_for_a_reader(tiny_bundle) as process:
        # A signal just before the wait begins does not break it.
        for _ in range(30):
            process.send_signal(number)
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
        assert process.returncode == -number
    assert leftovers() == []
    assert files_in(tiny_bundle) == before


def test_a_compile_under_nohup_goes_on(tiny_bundle: Path) -> None:
    before = files_in(tiny_bundle)
    with compile_that_waits_for_a_reader(
        tiny_bundle, lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    ) as process:
        process.send_signal(signal.SIGHUP)
    assert process.returncode == 0
    assert files_in(tiny_bundle) != before


def test_a_compile_that_is_killed_leaves_the_previous_bundle(tiny_bundle: Path) -> None:
    before = files_in(tiny_bundle)
    with compile_that_waits_for_a_reader(tiny_bundle) as process:
        process.kill()
        assert process.wait() == -signal.SIGKILL
    assert files_in(tiny_bundle) == before
    assert files_in(compile_model("other.onnx", tiny_bundle)) != before


def test_threads_that_cannot_start(tiny_model: Path, tiny_bundle: Path, tiny_latent: Path) -> None:
    for command in [
        ("run", tiny_bundle, "-o", "out.npy", "--backend", "cpu"),
        ("run", tiny_bundle, "-o", "out.npy", "--backend", "sim"),
        ("decode", tiny_model, "-o", "out.npy"),
        ("check", tiny_model, tiny_bundle),
    ]:
        message = error_of(
            *command,
            "--input",
            tiny_latent,
            "--threads=1024",
            preexec_fn=leave_room_for_few_threads,
        )
        assert "of 1024 threads could start" in message


def test_a_limit_on_file_sizes(tiny_model: Path, tiny_bundle: Path, tiny_latent: Path) -> None:
    before = files_in(tiny_bundle)
    for command in [
        ("compile-model", tiny_model, "-o", tiny_bundle),
        ("compile-model", tiny_model, "-o", tiny_bundle, "--dump-ir", "ir"),
        ("run", tiny_bundle, "--input", tiny_latent, "-o", "out.npy"),
        ("decode", tiny_model, "--input", tiny_latent, "-o", "out.npy"),
    ]:
        assert "File too large" in error_of(*command, preexec_fn=limit_file_size)
    assert files_in(tiny_bundle) == before
    assert list(Path().rglob("*.partial-*")) == []
    assert not Path("out.npy").exists()


def test_an_interrupted_decode_leaves_no_temporary_folder(tiny_model: Path) -> None:
    """Without a cache it compiles into $TMPDIR, and here it then waits for its latent."""
    Path("temporary").mkdir()
    settings = {"TMPDIR": str(Path("temporary").resolve()), "XDG_CACHE_HOME": "/dev/null"}
    command = [NPUVAE, "decode", tiny_model, "--input=/dev/stdin", "-o", "out.npy"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, env=os.environ | settings, preexec_fn=heed_signals
    ) as process:
        while not any(Path("temporary").iterdir()):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT
    assert list(Path("temporary").iterdir()) == []
