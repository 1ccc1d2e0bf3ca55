"""Reductions, softmax and the norms."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .work import Random, Row, Sizes


def reductions(sizes: Sizes) -> Iterator[Row]:
    for op, dtype, shape, axes in (
        ("ReduceSum", "float32", (8, 32), [1]),
        ("ReduceSum", "float32", (512, 768), [1]),
        ("ReduceSum", "float32", (4096, 4096), [1]),
        ("ReduceSum", "float32", (4096, 4096), [0]),
        ("ReduceSum", "float32", (4096, 4096), [0, 1]),
        ("ReduceSum", "float32", (1 << 20, 4), [0]),
        ("ReduceSum", "float32", (1 << 20, 4), [1]),
        ("ReduceSum", "int32", (2048, 2048), [1]),
        ("ReduceMean", "float32", (64, 128, 768), [1]),
        ("ReduceMean", "float16", (4096, 4096), [1]),
        ("ReduceMax", "float32", (4096, 4096), [1]),
        ("ReduceL2", "float32", (4096, 384), [1]),
        ("ReduceLogSumExp", "float32", (256, 32000), [1]),
    ):
        yield Row(op, [Random(sizes(*shape), dtype), np.array(axes)], note=f"axes={','.join(map(str, axes))}")
    yield Row("ArgMax", [Random(sizes(64, 50257))], {"axis": -1})
    yield Row("ArgMax", [Random(sizes(4096, 1000))], {"axis": -1})
    yield Row("GlobalAveragePool", [Random(sizes(32, 2048, 7, 7))], opset=21)


def softmax(sizes: Sizes) -> Iterator[Row]:
    for dtype, shape in (
        ("float32", (1, 1000)),
        ("float32", (65536, 10)),
        ("float32", (1536, 128)),
        ("float32", (4096, 4096)),
        ("float32", (16, 50257)),
        ("float16", (16384, 512)),
    ):
        yield Row("Softmax", [Random(sizes(*shape), dtype)], torch=lambda torch, x: torch.softmax(x, -1))
    yield Row("Softmax", [Random(sizes(8, 21, 128, 128))], {"axis": 1}, "axis=1")
    yield Row("LogSoftmax", [Random(sizes(1024, 1000))])


def norms(sizes: Sizes) -> Iterator[Row]:
    for op, dtype, written in (
        ("LayerNormalization", "float32", (128, 384)),
        ("LayerNormalization", "float32", (16384, 768)),
        ("LayerNormalization", "float16", (16384, 768)),
        ("RMSNormalization", "float32", (1, 4096)),
        ("RMSNormalization", "float32", (2048, 4096)),
    ):
        shape = sizes(*written)
        yield Row(op, [Random(shape, dtype), *[Random(shape[1:], dtype)] * (2 if op == "LayerNormalization" else 1)])
    shape = sizes(8, 64, 56, 56)
    yield Row("InstanceNormalization", [Random(shape), *[Random(shape[1:2])] * 2], opset=21)


FAMILIES = {"reductions": [reductions], "softmax and norms": [softmax, norms]}
