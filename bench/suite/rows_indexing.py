"""Gathers, scatters, resampling, running sums and selection."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .work import Random, Row, Sizes


def gathers(sizes: Sizes) -> Iterator[Row]:
    for dtype, written in (
        ("float32", (1000, 64, 16)),
        ("float32", (32000, 768, 4096)),
        ("float16", (32000, 1024, 512)),
    ):
        words, width, count = sizes(*written)
        inputs = [Random((words, width), dtype), Random((count,), "int64", 0, words)]
        yield Row("Gather", inputs, note=f"{count} rows", torch=lambda torch, table, indices: table[indices])
    shape = sizes(1024, 1024)
    inputs = [Random(shape), Random(shape, "int64", 0, shape[1])]
    yield Row("GatherElements", inputs, {"axis": 1}, torch=lambda torch, x, indices: x.gather(1, indices))


def scatters(sizes: Sizes) -> Iterator[Row]:
    rows, width, count = sizes(16384, 256, 4096)
    distinct = np.random.default_rng(0).permutation(rows)[:count, None]
    yield Row("ScatterND", [Random((rows, width)), distinct, Random((len(distinct), width))], note=f"{count} rows")
    shape = sizes(512, 512)
    inputs = [Random(shape), Random(shape, "int64", 0, shape[1]), Random(shape)]
    yield Row("ScatterElements", inputs, {"axis": 1, "reduction": "add"}, "add")


def resampling(sizes: Sizes) -> Iterator[Row]:
    for mode, scale, shape in (
        ("nearest", 2, (1, 128, 40, 40)),
        ("linear", 2, (1, 64, 128, 128)),
        ("linear", 0.5, (1, 3, 1080, 1920)),
    ):
        scales = np.array([1, 1, scale, scale], np.float32)
        yield Row("Resize", [Random(sizes(*shape)), None, scales], {"mode": mode}, f"{mode} x{scale}", opset=19)
    channels, height, width = sizes(32, 128, 128)
    inputs = [Random((1, channels, height, width)), Random((1, height, width, 2), low=-1, high=1)]
    yield Row("GridSample", inputs, opset=16)


def running_sums(sizes: Sizes) -> Iterator[Row]:
    for shape, axis in (((1 << 22,), 0), ((65536, 16), 1), ((1024, 1024), 0)):
        yield Row(
            "CumSum",
            [Random(sizes(*shape)), np.array(axis)],
            note=f"axis={axis}",
            stalls_ort_webgpu=len(shape) == 1,
            torch=lambda torch, x, axis=axis: x.cumsum(axis),
        )


def selection(sizes: Sizes) -> Iterator[Row]:
    for shape, k in (((1, 50000), 50), ((256, 1000), 1), ((256, 1000), 100), ((64, 32000), 10)):
        inputs: list[Random | np.typing.NDArray[np.int64]] = [Random(sizes(*shape)), np.array([k])]
        yield Row("TopK", inputs, note=f"k={k}", outputs=2, torch=lambda torch, x, k=k: x.topk(k))
    yield Row("NonZero", [Random(sizes(1024, 1024), "bool")], torch=lambda torch, x: x.nonzero().T)


FAMILIES = {"indexing": [gathers, scatters, resampling, running_sums, selection]}
