"""Runs the `opkiln` on the PATH, and builds small cases for it."""

import json
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)

needs_shared = pytest.mark.skipif(not (SHARED / "cases").is_dir(), reason="../shared/cases is absent")


def opkiln(*arguments, code=0, **options):
    done = subprocess.run(["opkiln", *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert code is None or done.returncode == code, done.stdout + done.stderr
    return done


def summary(done):
    return done.stdout.splitlines()[-1]


def load(path):
    array = np.load(path)
    return array.view(BFLOAT16) if array.dtype == "V2" else array


def tensor(values, dtype="float32", **keys):
    return {"dtype": dtype, "shape": [len(values)], "data": {"kind": "values", "values": values}, **keys}


def shrink_case(**keys):
    """A case that passes, until `keys` replace some of its own."""
    inputs, outputs = {"x": tensor([-2, 0.25, 3])}, {"y": tensor([-1, 0, 2])}
    return {"name": "good", "op": "Shrink", "attrs": {"bias": 1}, "inputs": inputs, "outputs": outputs, **keys}


def write_cases(path, *cases):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"cases": cases}, indent=1))
    return path
