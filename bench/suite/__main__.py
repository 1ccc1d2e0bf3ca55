"""Times opkiln beside ONNX Runtime and, where it is installed, PyTorch. docs/performance.md gives the method."""

from __future__ import annotations

import argparse
import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import opkiln

from . import ours, report
from .peers import Peer
from .peers_attention import equivalents
from .rows import all_rows
from .work import Array, Row

MODES = {"cpu": ["--device", "cpu"], "resident": ["--device", "webgpu"], "host": ["--device", "webgpu", "--from-host"]}
# Rows are timed a few at a time, so that every runtime meets a row at about the same moment.
BATCH = 16


def agrees(op: str, got: Sequence[Array], expected: Sequence[Array]) -> bool:
    """Loose enough for the peer's own rounding: the tests, not this, hold opkiln to its error bounds."""

    def close(one: Array, other: Array) -> bool:
        relative = {"float16": 2e-2, "float32": 2e-3}.get(str(one.dtype), 0)
        # A requantised sum that is half way between two codes can go to either.
        absolute = 1 if op.startswith("QLinear") else relative
        return one.shape == other.shape and (
            np.array_equal(one, other) or np.allclose(one, other, rtol=relative, atol=absolute, equal_nan=True)
        )

    return all(close(one, other) for one, other in zip(got, expected, strict=True))


def time_peer(peer: Peer, session: Any, options: argparse.Namespace) -> float | None:
    resident = options.mode == "resident"
    return peer.time_resident(options.seconds) if resident else peer.time_from_host(session, options.seconds)


def time_best(peers: Iterable[Peer], options: argparse.Namespace) -> float | None:
    """Of those that run on the GPU and give opkiln's outputs."""
    times = []
    for peer in peers:
        session = peer.session(webgpu=True)
        if session is not None and agrees(peer.row.op, session.run(None, peer.feeds), list(peer.outputs.values())):
            times.append(time_peer(peer, session, options))
    return min(filter(None, times), default=None)


def measure(
    rows: Sequence[Row], device: opkiln.Device, options: argparse.Namespace, wrong: list[str]
) -> list[report.Result]:
    """Adds the rows whose outputs differ from the peer's to `wrong`."""
    mode, seconds = options.mode, options.seconds
    cases, times = [], []
    for row in rows:
        print(row.name, file=sys.stderr)
        arrays = row.arrays()
        outputs = ours.results(row, arrays, device)
        cases.append(ours.case_of(row, outputs))
        python = ours.time_python(row, arrays, device, mode == "resident", seconds)
        peer = Peer(row, arrays, outputs, options.threads)
        session = peer.session(webgpu=mode != "cpu")
        ort = None if session is None else time_peer(peer, session, options)
        if session is None and row.op == "Attention" and mode != "cpu":
            ort = time_best(equivalents(row, arrays, outputs, options.threads), options)
        oracle = peer.session(webgpu=False) if mode != "cpu" else session
        expected = oracle.run(None, peer.feeds) if oracle else ours.results(row, arrays, opkiln.device("reference"))
        if not agrees(row.op, outputs, row.oracle(*arrays) if row.oracle else expected):
            wrong.append(row.name)
        del session, oracle
        times.append((python, ort, None if mode == "host" else peer.time_torch(mode == "resident", seconds)))
    device.release_memory()
    cpp = ours.time_cpp(cases, [*MODES[mode], "--threads", str(options.threads)], seconds)
    results = []
    for row, (python, ort, torch) in zip(rows, times, strict=True):
        timed = cpp[row.name]
        share = timed["bytes_per_second"] / timed["limit_bytes_per_second"]
        flops = timed.get("flops_per_second")
        results.append(report.Result(row.name, row.family, timed["seconds"], python, share, ort, torch, flops))
    return results


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.suite", description=__doc__)
    parser.add_argument(
        "mode",
        nargs="?",
        choices=MODES,
        default="cpu",
        help="the CPU, or a GPU with tensors resident or from host to host",
    )
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for every runtime")
    parser.add_argument("--seed", type=int, default=0, help="any but 0 draws other shapes")
    parser.add_argument("--filter", default="", help="a regular expression for the family or the name of a row")
    parser.add_argument("--seconds", type=float, default=0.2, help="for each timing")
    parser.add_argument("--save", type=Path, metavar="FILE", help="keep the results as JSON")
    parser.add_argument("--load", type=Path, metavar="FILE", help="report saved results, and measure nothing")
    parser.add_argument("--publish", metavar="TITLE", help="write this section of docs/performance.md, and the chart")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    wrong: list[str] = []
    if options.load:
        saved = json.loads(options.load.read_text(encoding="utf-8"))
        setting, results = saved["setting"], [report.Result(**result) for result in saved["results"]]
    else:
        rows = [row for row in all_rows(options.seed) if re.search(options.filter, f"{row.family}: {row.name}")]
        if not rows:
            sys.exit(f"no row matches {options.filter!r}")
        device = opkiln.Device("cpu" if options.mode == "cpu" else "webgpu", threads=options.threads)
        setting = (
            f"{device.info.name} ({device.info.details}), ONNX Runtime {onnxruntime.__version__}, seed {options.seed}."
        )
        results = [
            result
            for i in range(0, len(rows), BATCH)
            for result in measure(rows[i : i + BATCH], device, options, wrong)
        ]
    if options.save:
        options.save.write_text(
            json.dumps({"setting": setting, "results": list(map(asdict, results))}), encoding="utf-8"
        )
    print(setting, report.details(results), report.summary(results), sep="\n\n")
    if wrong:
        sys.exit(f"opkiln and ONNX Runtime disagree on: {', '.join(wrong)}")
    if options.publish:
        report.publish(options.publish, setting, results)


if __name__ == "__main__":
    main()
