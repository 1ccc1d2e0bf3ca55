"""Views and copies."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .work import Random, Row, Sizes


def transposes(sizes: Sizes) -> Iterator[Row]:
    for dtype, shape, order in (
        ("float32", (8, 16), [1, 0]),
        ("float32", (512, 384), [1, 0]),
        ("float32", (4096, 4096), [1, 0]),
        ("float16", (4096, 4096), [1, 0]),
        ("float32", (32, 128, 12, 64), [0, 2, 1, 3]),
        ("float32", (32, 256, 28, 28), [0, 2, 3, 1]),
    ):
        yield Row("Transpose", [Random(sizes(*shape), dtype)], {"perm": order}, "".join(map(str, order)))
    batch, height, width = sizes(16, 224, 224)
    yield Row("Transpose", [Random((batch, 3, height, width))], {"perm": [0, 2, 3, 1]}, "0231")
    yield Row("Transpose", [Random((batch, height, width, 3))], {"perm": [0, 3, 1, 2]}, "0312")


def copies(sizes: Sizes) -> Iterator[Row]:
    yield Row("Concat", [Random(sizes(16, 128, 56, 56))] * 2, {"axis": 1})
    yield Row("Concat", [Random(sizes(4096, 64), "int32")] * 3, {"axis": 1})
    rows, columns = sizes(4096, 768)
    yield Row("Split", [Random((rows, 3 * columns))], {"axis": 1, "num_outputs": 3}, outputs=3)
    yield Row(
        "Slice", [Random(sizes(8, 64, 128, 128)), *map(np.array, ([0, 0], [9999, 9999], [2, 3], [2, 2]))], note="step=2"
    )
    yield Row("Pad", [Random(sizes(8, 64, 112, 112)), np.array([0, 0, 1, 1, 0, 0, 1, 1])])
    yield Row(
        "Pad", [Random(sizes(1, 32, 256, 256)), np.array([0, 0, 4, 4, 0, 0, 4, 4])], {"mode": "reflect"}, "reflect"
    )
    yield Row("Expand", [Random((*sizes(64), 1, columns)), np.array([1, 128, 1])])
    yield Row("Tile", [Random(sizes(256, 256)), np.array([4, 4])])
    yield Row("DepthToSpace", [Random((1, 64, *sizes(256, 256)))], {"blocksize": 2, "mode": "CRD"})
    (length,) = sizes(1024)
    yield Row("RotaryEmbedding", [Random((1, 32, length, 128)), *[Random((1, length, 64), low=-1, high=1)] * 2])


FAMILIES = {"data movement": [transposes, copies]}
