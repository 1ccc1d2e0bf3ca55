"""Sigmoid, Shrink, BatchNormalization and GlobalLpPool, from 23 elements to 64M."""

from __future__ import annotations

from collections.abc import Iterator

from .work import Random, Row, Sizes


def sigmoid(sizes: Sizes) -> Iterator[Row]:
    for dtype, counts in (("float32", (23, 65536, 1 << 20, 1 << 24, 1 << 26)), ("float16", (65536, 1 << 24))):
        for count in counts:
            yield Row("Sigmoid", [Random(sizes(count), dtype)], torch=lambda torch, x: torch.sigmoid(x))


def shrink(sizes: Sizes) -> Iterator[Row]:
    for dtype, count in (("float32", 23), ("float32", 1 << 20), ("float32", 1 << 24), ("float16", 1 << 20)):
        yield Row(
            "Shrink",
            [Random(sizes(count), dtype)],
            {"lambd": 1.5, "bias": 1.5},
            torch=lambda torch, x: torch.nn.functional.softshrink(x, 1.5),
        )
    yield Row("Shrink", [Random(sizes(1 << 24), "int8", -100, 100)], {"lambd": 1.5, "bias": 1.0})


def batch_normalization(sizes: Sizes) -> Iterator[Row]:
    shapes = [(1, 3, 8), (1, 64, 56, 56), (32, 2048, 7, 7), (32, 256, 56, 56), (65536, 256), (16776961, 1)]
    for dtype, written in [*(("float32", shape) for shape in shapes), *(("float16", shape) for shape in shapes[2:4])]:
        shape = sizes(*written)
        yield Row(
            "BatchNormalization",
            [Random(shape, dtype), *[Random(shape[1:2], dtype, 0.5, 1.5)] * 4],
            torch=lambda torch, x, scale, bias, mean, var: torch.nn.functional.batch_norm(x, mean, var, scale, bias),
        )


def global_lp_pool(sizes: Sizes) -> Iterator[Row]:
    shapes = [(1, 3, 8), (1, 64, 56, 56), (32, 2048, 7, 7), (32, 256, 56, 56), (1, 1, 1024, 1024)]
    for p, written in [*((2, shape) for shape in shapes), (1, shapes[2]), (3, shapes[1])]:
        yield Row(
            "GlobalLpPool",
            [Random(sizes(*written))],
            {"p": p},
            f"p={p}",
            opset=21,
            torch=lambda torch, x, p=p: torch.linalg.vector_norm(x, p, tuple(range(2, x.dim())), keepdim=True),
        )


FAMILIES = {"first operators": [sigmoid, shrink, batch_normalization, global_lp_pool]}
