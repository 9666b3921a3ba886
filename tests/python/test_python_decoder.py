import gc
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import npuvae
from harness import (
    BACKENDS,
    SAMPLE_LATENT,
    SAMPLE_MODEL,
    noise,
    onnx_runtime,
    snr,
    write_tiny_model,
)

LATENT = noise(1, 4, 5, 7)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("python") / "tiny.onnx")


@pytest.fixture(scope="module")
def bundle(model):
    return npuvae.compile(model, model.parent / "tiny décodeur")


@pytest.fixture
def decoder(bundle):
    return npuvae.Decoder(bundle, backend="cpu")


@pytest.fixture(scope="module")
def slow_bundle(tmp_path_factory):
    """Takes the simulator many progress intervals."""
    return npuvae.compile(SAMPLE_MODEL, tmp_path_factory.mktemp("slow") / "bundle")


@pytest.mark.parametrize("backend", BACKENDS)
def test_agrees_with_onnx_runtime(model, bundle, backend):
    decoder = npuvae.Decoder(bundle, backend=backend, threads=2)
    assert decoder.backend == backend
    assert decoder.input == npuvae.TensorInfo((1, 4, 5, 7), "channels_first")
    assert decoder.output == npuvae.TensorInfo((1, 3, 10, 14), "channels_first")
    picture = decoder.decode(LATENT)
    assert picture.dtype == np.float32
    assert snr(onnx_runtime(model, LATENT), picture) > 35


@pytest.mark.parametrize(
    "respell",
    [
        lambda latent: latent.astype(np.float64),
        lambda latent: latent.astype(np.float16),
        lambda latent: latent.astype(">f4"),
        lambda latent: np.repeat(latent, 2, axis=3)[..., ::2],
        lambda latent: np.frombuffer(b"x" + latent.tobytes(), "f4", offset=1).reshape(latent.shape),
        np.asfortranarray,
        np.ndarray.tolist,
    ],
    ids=["float64", "float16", "big-endian", "strided", "unaligned", "fortran", "list"],
)
def test_takes_any_spelling_of_a_latent(decoder, respell):
    latent = LATENT.astype(np.float16).astype(np.float32)
    assert np.array_equal(decoder.decode(respell(latent)), decoder.decode(latent))


@pytest.mark.parametrize(
    ("latent", "cause"),
    [
        (LATENT.reshape(1, 4, 7, 5), r"\(1, 4, 7, 5\), but the bundle takes \(1, 4, 5, 7\)"),
        (LATENT * 1j, "complex64"),
        (LATENT * np.nan, "must be finite"),
        (None, "object"),
    ],
)
def test_refuses_a_bad_latent(decoder, latent, cause):
    with pytest.raises(npuvae.InvalidArgumentError, match=cause):
        decoder.decode(latent)


def test_decodes_into_out(decoder):
    out = np.zeros(decoder.output.shape, np.float32)
    assert decoder.decode(LATENT, out=out) is out
    assert np.array_equal(out, decoder.decode(LATENT))
    read_only = np.frombuffer(out.tobytes(), np.float32).reshape(out.shape)
    for unfit in (out.astype("f8"), out.astype(">f4"), out[..., ::-1], out[0], read_only, []):
        with pytest.raises(ValueError, match="out must be"):
            decoder.decode(LATENT, out=unfit)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"backend": "gpu"}, "choose from auto"),
        ({"backend": "cpu\0"}, "null byte"),
        ({"threads": -1}, "threads is -1"),
        ({"threads": 2**32 + 1}, "threads is 4294967297"),
    ],
)
def test_refuses_bad_options(bundle, options, cause):
    with pytest.raises(npuvae.InvalidArgumentError, match=cause):
        npuvae.Decoder(bundle, **options)


def test_an_error_names_any_path_and_can_cross_processes(tmp_path):
    with pytest.raises(npuvae.BadBundleError, match=r"caf\\xe9") as raised:
        npuvae.Decoder(tmp_path / "caf\udce9")
    assert type(pickle.loads(pickle.dumps(raised.value))) is npuvae.BadBundleError


def test_a_closed_decoder_says_so(decoder):
    with decoder:
        decoder.decode(LATENT)
    decoder.close()
    with pytest.raises(npuvae.InvalidArgumentError, match="closed"):
        decoder.decode(LATENT)


def test_a_dropped_decoder_is_freed(bundle):
    def thread_ids():
        return {task.name for task in Path("/proc/self/task").iterdir()}

    before = thread_ids()
    decoder = npuvae.Decoder(bundle, threads=9)
    decoder.decode(LATENT)
    assert len(thread_ids() - before) >= 8
    gc.disable()
    try:
        del decoder
        # A joined thread can stay listed for a moment.
        assert len(thread_ids() - before) < 8
    finally:
        gc.enable()


def test_reports_progress_on_the_calling_thread(decoder):
    reports = []
    decoder.decode(LATENT, progress=lambda done: reports.append((done, threading.get_ident())))
    assert reports[0] == (0, threading.get_ident())
    assert reports[-1] == (1, threading.get_ident())


def test_cancels_and_then_works_as_before(decoder):
    expected = decoder.decode(LATENT)
    out = np.zeros_like(expected)
    cancel = threading.Event()
    with pytest.raises(npuvae.CancelledError):
        decoder.decode(LATENT, out=out, progress=lambda _: cancel.set(), cancel=cancel)
    with pytest.raises(ZeroDivisionError):
        decoder.decode(LATENT, out=out, progress=lambda done: 1 / done)
    assert not out.any()
    assert np.array_equal(decoder.decode(LATENT), expected)


def test_a_decoding_decoder_is_busy(decoder):
    for intrude in (lambda _: decoder.decode(LATENT), lambda _: decoder.close()):
        with pytest.raises(npuvae.BusyError):
            decoder.decode(LATENT, progress=intrude)
    assert decoder.decode(LATENT).any()


def test_separate_decoders_work_from_separate_threads(bundle):
    latents = [noise(1, 4, 5, 7, seed=seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        pictures = list(pool.map(lambda latent: npuvae.Decoder(bundle).decode(latent), latents))
    assert np.array_equal(pictures, [npuvae.Decoder(bundle).decode(latent) for latent in latents])


def test_releases_the_gil(slow_bundle):
    """Python code sees a thread inside the library's decode, which it could not under the GIL."""
    decoder = npuvae.Decoder(slow_bundle, backend="sim", threads=1)
    started, cancel = threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(
            decoder.decode, np.load(SAMPLE_LATENT), progress=lambda _: started.set(), cancel=cancel
        )
        assert started.wait(60)
        sightings = 0
        while sightings < 1000 and not future.done():
            frames = sys._current_frames().values()
            sightings += any(frame.f_code.co_name == "work" for frame in frames)
        cancel.set()
    assert sightings == 1000
    assert isinstance(future.exception(), npuvae.CancelledError)


INTERRUPTED_PROGRAM = """
import signal, sys, numpy, npuvae
signal.signal(signal.SIGINT, signal.default_int_handler)
decoder = npuvae.Decoder(sys.argv[1], backend="sim", threads=1)
out = numpy.zeros(decoder.output.shape, numpy.float32)
try:
    decoder.decode(numpy.load(sys.argv[2]), out=out, progress=lambda done: print(done, flush=True))
except KeyboardInterrupt:
    decoder.close()
    print("finished" if out.any() else "stopped early")
"""


def test_ctrl_c_stops_a_decode(slow_bundle):
    with subprocess.Popen(
        [sys.executable, "-c", INTERRUPTED_PROGRAM, slow_bundle, SAMPLE_LATENT],
        cwd=Path(npuvae.__file__).parents[1],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        assert process.stdout.readline() == "0.0\n"
        process.send_signal(signal.SIGINT)
        rest = process.stdout.read()
    assert rest.endswith("stopped early\n")
    assert "Traceback" not in rest
