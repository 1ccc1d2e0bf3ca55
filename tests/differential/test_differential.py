"""Every operator on seeded random calls: both back ends against the reference, and the reference against a peer.

OPKILN_DRAWS sets the number of calls for each operator on the CPU. WebGPU takes a third, as it compiles each.
"""

import functools
import importlib
import json
import os
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from drawing import DRAWS, Draw, is_float
from peers import opinions

import opkiln

for path in Path(__file__).parent.glob("draws_*.py"):
    importlib.import_module(path.stem)

CALLS = int(os.environ.get("OPKILN_DRAWS", "24"))
LISTED = json.loads(subprocess.run(["opkiln", "ops", "--json"], capture_output=True, check=True).stdout)
# Every version that opset 7 or a later one selects.
VERSIONS = {row["name"]: sorted({max(version, 7) for version in row["opsets"]}) for row in LISTED}


@functools.cache
def device(name):
    return opkiln.Device(name.removesuffix(" baseline"), baseline=name.endswith("baseline"))


def run(draw, call, where):
    function = getattr(opkiln.ops, draw.op)
    results = function(*call.inputs, **call.attributes, opset=draw.opset, outputs=call.outputs, device=device(where))
    return list(results) if isinstance(results, tuple) else [results]


def difference(got, expected, ulps, absolute_ulps):
    """What is wrong with `got`, or None. A short float rounds once, which may cost it one unit."""
    expected = np.asarray(expected)
    if got.shape != expected.shape or not (
        got.dtype == expected.dtype or (is_float(got.dtype) and is_float(expected.dtype))
    ):
        return f"{got.dtype}{got.shape} should be {expected.dtype}{expected.shape}"
    with np.errstate(all="ignore"):
        if is_float(got.dtype):
            limits = ml_dtypes.finfo(got.dtype)
            computed = float(min(limits.eps, np.finfo(np.float32).eps))
            a, b = got.astype(np.float64), expected.astype(got.dtype).astype(np.float64)
            relative = max(ulps * computed, float(limits.eps) * min(ulps, 1))
            allowed = relative * np.maximum(np.abs(b), float(limits.tiny)) + absolute_ulps * computed
            good = (a == b) | (np.isnan(a) & np.isnan(b)) | (np.isfinite(b) & (np.abs(a - b) <= allowed))
        else:
            good = got == expected
    if good.all():
        return None
    first = tuple(map(int, np.argwhere(~good)[0]))
    return f"{np.sum(~good)} of {good.size} differ; at {first}, {got[first]} should be {expected[first]}"


def differences(got, expected, ulps, absolute_ulps):
    found = [difference(a, b, ulps, absolute_ulps) for a, b in zip(got, expected, strict=True)]
    return [f"output {i}: {text}" for i, text in enumerate(found) if text]


def drawn_calls(op, count=CALLS):
    for seed in range(count):
        draw = Draw(op, VERSIONS[op], seed)
        call = DRAWS[op](draw)
        shapes = [None if a is None else a.tolist() if a.size < 9 else f"{a.dtype}{list(a.shape)}" for a in call.inputs]
        yield draw, call, f"{op}-{draw.opset} seed {seed}: {shapes} {call.attributes}"


def test_every_operator_is_drawn():
    assert set(DRAWS) == set(VERSIONS)


@pytest.mark.parametrize("op", VERSIONS)
def test_cpu(op):
    for draw, call, label in drawn_calls(op):
        assert not differences(run(draw, call, "cpu"), run(draw, call, "reference"), call.ulps, call.absolute_ulps), (
            label
        )


@pytest.mark.parametrize("op", VERSIONS)
def test_webgpu(op):
    for i, (draw, call, label) in enumerate(drawn_calls(op, CALLS // 3)):
        expected = run(draw, call, "reference")
        try:
            got = run(draw, call, "webgpu baseline" if i % 2 else "webgpu")
        except opkiln.UnsupportedError:
            arrays = [*call.inputs, *call.attributes.values(), *expected]
            assert any(getattr(array, "dtype", None) == "float64" for array in arrays), label
            continue
        assert not differences(got, expected, call.ulps, call.absolute_ulps), label


@pytest.mark.parametrize("op", VERSIONS)
def test_reference(op):
    """The peers approximate, and compute some float64 functions in float32, so they get a relative 2e-4."""
    judged = 0
    for draw, call, label in drawn_calls(op):
        got = run(draw, call, "reference")
        ulps = 2e-4 / np.finfo(np.float64 if got[0].dtype == np.float64 else np.float32).eps if call.ulps else 0
        complaints = {}
        for who, expected in opinions(op, draw.opset, call, len(got)):
            complaints[who] = differences(got, expected, ulps, max(ulps / 10, call.absolute_ulps))
            if not complaints[who]:
                judged += 1
                break
        else:
            assert not complaints, label
    assert judged >= CALLS / 2
