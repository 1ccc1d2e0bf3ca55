"""The reference back end shares the lowering with the kernels that it judges, so NumPy judges it in turn."""

import json
import shutil

import numpy as np
import pytest
from driver import SHARED, load, needs_shared, opkiln, summary


def real_attribute(attrs, name, default):
    return float(np.float32(attrs.get(name, default)))


def sigmoid(attrs, x):
    return 1 / (1 + np.exp(-x.astype(np.float64)))


def shrink(attrs, x):
    lambd, bias = real_attribute(attrs, "lambd", 0.5), real_attribute(attrs, "bias", 0)
    whole = x.dtype.kind in "iu"
    wide = x.astype(np.float32 if whole else np.float64)
    y = np.select([wide < -lambd, wide > lambd], [wide + bias, wide - bias], 0).astype(np.float64)
    return np.trunc(y).clip(np.iinfo(x.dtype).min, np.iinfo(x.dtype).max) if whole else y


def global_lp_pool(attrs, x):
    p = attrs.get("p", 2)
    return (np.abs(x.astype(np.float64)) ** p).sum(tuple(range(2, x.ndim)), keepdims=True) ** (1 / p)


def batch_normalization(attrs, x, *parameters):
    scale, bias, mean, variance = (p.astype(np.float64).reshape(-1, *[1] * (x.ndim - 2)) for p in parameters)
    return (x.astype(np.float64) - mean) / np.sqrt(variance + real_attribute(attrs, "epsilon", 1e-5)) * scale + bias


def constant(attrs):
    ((name, value),) = attrs.items()
    if name == "value":
        return np.array(value["values"], dtype=object).astype(value["dtype"]).reshape(value["shape"])
    return np.array(value, dtype=object).astype(np.float32 if "float" in name else np.int64)


ORACLES = {
    "BatchNormalization": batch_normalization,
    "Constant": constant,
    "GlobalLpPool": global_lp_pool,
    "Shrink": shrink,
    "Sigmoid": sigmoid,
}


@needs_shared
@np.errstate(over="ignore")
def test_the_reference_agrees_with_numpy_on_the_collections_inputs(tmp_path):
    # Without their expected values, so that every dumped output is the reference's.
    cases = {}
    for path in (SHARED / "cases").glob("*.json"):
        document = json.loads(path.read_bytes())
        for case in document["cases"]:
            cases[path.name, case["name"]] = case
            for output in case["outputs"].values():
                output.pop("data", None)
        (tmp_path / path.name).write_text(json.dumps(document))
    dump = tmp_path / "dump"
    opkiln("check", *tmp_path.glob("*.json"), "--device", "cpu", "--dump", dump)

    folders = list(dump.glob("*/*"))
    assert len(folders) == 125
    for folder in folders:
        dumped = json.loads((folder / "case.json").read_bytes())
        attrs = cases[f"{folder.parent.name}.json", dumped["name"]].get("attrs", {})
        got = load(folder / dumped["outputs"][0]["file"])
        exact = ORACLES[dumped["op"]](attrs, *(load(folder / entry["file"]) for entry in dumped["inputs"]))
        # Both sides round a float64 once, so they can part only where that is within its own error of a tie.
        slack = 0 if dumped["op"] in ("Constant", "Shrink") else 1e-13
        bounds = [np.asarray(exact * (1 + sign * slack)).astype(got.dtype) for sign in (-1, 1)]
        assert got.shape == exact.shape, folder
        assert ((got == bounds[0]) | (got == bounds[1]) | (np.isnan(got) & np.isnan(exact))).all(), folder
    shutil.rmtree(dump)


FLOAT64 = {
    "Sigmoid": ({}, {"X": [-700, -30.5, -1e-300, 0.1, 20, 800]}),
    "Shrink": ({"lambd": 0.1, "bias": 0.3}, {"input": [-1e300, -0.1, 5e-324, 0.1000000016, 1 / 3, 7]}),
    "GlobalLpPool": ({"p": 3}, {"X": [0.1, -0.2, 1 / 3, 1e50, -2e50, 0]}),
    "BatchNormalization": (
        {},
        {
            "X": [0.1, -3, 7, 1e-9, 5, 1e9],
            "scale": [1 / 3, 2],
            "B": [0.7, 1],
            "input_mean": [0.2, 4],
            "input_var": [3, 5],
        },
    ),
    "Constant": ({"value": {"dtype": "float64", "shape": [3], "values": [0.1, 5e-324, -1.7e308]}}, {}),
}


@pytest.mark.parametrize("op", FLOAT64)
@np.errstate(over="ignore")
def test_float64_runs_on_the_cpu_and_is_unsupported_on_webgpu(tmp_path, op):
    def described(array):
        return {"dtype": "float64", "shape": array.shape, "data": {"kind": "values", "values": array.ravel().tolist()}}

    attrs, lists = FLOAT64[op]
    arrays = {name: np.array(v, float).reshape((1, 2, 3) if len(v) == 6 else -1) for name, v in lists.items()}
    output = {**described(ORACLES[op](attrs, *arrays.values())), "relTolerance": 1e-13}
    inputs = {name: described(array) for name, array in arrays.items()}
    path = tmp_path / f"{op}.json"
    path.write_text(json.dumps({"cases": [{"attrs": attrs, "inputs": inputs, "outputs": {"y": output}}]}))
    for device in ("cpu", "reference"):
        assert summary(opkiln("check", path, "--device", device)) == "1 passed, 0 failed, 0 unsupported"
    done = opkiln("check", path, "--device", "webgpu", code=1)
    assert summary(done) == "0 passed, 0 failed, 1 unsupported"
    assert "float64" in done.stdout
