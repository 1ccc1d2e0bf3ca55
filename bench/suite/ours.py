"""opkiln, through Python and through C++."""

from __future__ import annotations

import json
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import onnx

import opkiln

from .timing import seconds_per_call, seconds_per_queued_call
from .work import Array, Random, Row


def call_of(row: Row, inputs: Sequence[Any], device: opkiln.Device) -> Callable[[], Any]:
    options = {"opset": row.opset, "outputs": row.outputs, "device": device}
    return partial(getattr(opkiln.ops, row.op), *inputs, **row.attributes, **options)


def listed(returned: Any) -> list[Any]:
    return list(returned) if isinstance(returned, tuple) else [returned]


def results(row: Row, arrays: Sequence[Array | None], device: opkiln.Device) -> list[Array]:
    return listed(call_of(row, arrays, device)())


def time_python(
    row: Row, arrays: Sequence[Array | None], device: opkiln.Device, resident: bool, seconds: float
) -> float:
    """An ordinary call, with its output from the pool."""
    inputs = [
        opkiln.tensor(array, device=device, constant=given.constant)
        if isinstance(given, Random) and (resident or given.constant)
        else array
        for given, array in zip(row.inputs, arrays, strict=True)
    ]
    call = call_of(row, inputs, device)
    if resident:
        return seconds_per_queued_call(call, seconds, device.synchronize)
    if device.kind != "cpu" and any(isinstance(given, opkiln.Tensor) for given in inputs):
        # Weights on a GPU keep the results there.
        return seconds_per_call(lambda: [result.numpy() for result in listed(call())], seconds)
    return seconds_per_call(call, seconds)


def case_of(row: Row, outputs: Sequence[Array]) -> dict[str, Any]:
    def names(formals: Sequence[Any], count: int) -> list[str]:
        variadic = formals[-1].option == onnx.defs.OpSchema.FormalParameterOption.Variadic
        return [f"item{i:03}" if variadic and i >= len(formals) - 1 else formals[i].name for i in range(count)]

    schema = onnx.defs.get_schema(row.op, row.opset)
    named_outputs = dict(zip(names(schema.outputs, len(outputs)), outputs, strict=True))
    return row.case(names(schema.inputs, len(row.inputs)), named_outputs)


def time_cpp(cases: Sequence[dict[str, Any]], arguments: Sequence[str], seconds: float) -> dict[str, dict[str, Any]]:
    """What `opkiln bench` measures for each case, by name: a prepared plan, and the device's limit."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.json"
        path.write_text(json.dumps({"cases": cases}), encoding="utf-8")
        command = ["opkiln", "bench", str(path), "--json", "--seconds", str(seconds), *arguments]
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return {result["name"]: result for result in json.loads(printed)}
