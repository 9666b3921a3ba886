"""`npuvae run`, done by ONNX Runtime on the CPU with its default optimisations."""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import onnxruntime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    for name in ["--input", "-o", "--stats"]:
        parser.add_argument(name, type=Path, required=True)
    for name in ["--threads", "--repeat"]:
        parser.add_argument(name, type=int, required=True)
    options = parser.parse_args()

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = options.threads
    session = onnxruntime.InferenceSession(options.model, settings, ["CPUExecutionProvider"])
    inputs = {session.get_inputs()[0].name: np.load(options.input)}
    wall_ms = []
    for _ in range(options.repeat):
        start = time.perf_counter()
        (picture,) = session.run(None, inputs)
        wall_ms.append(1000 * (time.perf_counter() - start))
    np.save(options.o, picture)
    options.stats.write_text(json.dumps({"wall_ms": wall_ms}))


if __name__ == "__main__":
    main()
