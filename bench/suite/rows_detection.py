"""The operators of object detectors, and the rarer ones that slide a window or contract axes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .rows_products import activations, weights
from .work import Array, Random, Row, Sizes


def detection(sizes: Sizes) -> Iterator[Row]:
    random = np.random.default_rng(0)
    for ratio, count in ((2, 300), (0, 100)):
        corners = random.uniform(0, 30, (count, 2))
        rois = np.hstack([corners, corners + random.uniform(4, 24, (count, 2))]).astype(np.float32)
        attributes = {"output_height": 7, "output_width": 7, "sampling_ratio": ratio}
        image, note = activations((1, *sizes(256, 50, 68))), f"{count} regions ratio={ratio}"
        yield Row("RoiAlign", [image, rois, np.zeros(count, np.int64)], attributes, note, opset=21)
    for classes, written, most, least in ((1, 4000, 1000, 0.0), (80, 8400, 100, 0.99)):
        (count,) = sizes(written)
        limits: list[Array] = [np.array([most]), np.array([0.5], np.float32), np.array([least], np.float32)]
        boxes_and_scores = [Random((1, count, 4), low=0, high=640), Random((1, classes, count), low=0, high=1)]
        yield Row("NonMaxSuppression", [*boxes_and_scores, *limits], note=f"classes={classes}")
    channels, height, width = sizes(128, 40, 40)
    inputs = [activations((1, channels, height, width)), weights((channels, channels, 3, 3), 9 * channels)]
    yield Row("DeformConv", [*inputs, Random((1, 18, height, width))], {"pads": [1] * 4}, opset=22)


def other_windows(sizes: Sizes) -> Iterator[Row]:
    yield Row("LRN", [Random(sizes(8, 96, 55, 55))], {"size": 5})
    image = Random(sizes(8, 64, 56, 56))
    yield Row("LpPool", [image], {"kernel_shape": [3, 3], "strides": [2, 2]}, "3x3/2", opset=21)
    halving = {"kernel_shape": [2, 2], "strides": [2, 2]}
    yield Row("MaxPool", [image], halving, "2x2/2 with indices", opset=21, outputs=2)
    size = 4 * int(np.prod(image.shape))
    yield Row("MaxUnpool", [image, Random(image.shape, "int64", 0, size)], halving, opset=21)
    channels, height, width = sizes(64, 56, 56)
    columns = Random((4, 9 * channels, height * width))
    yield Row("Col2Im", [columns, np.array([height, width]), np.array([3, 3])], {"pads": [1] * 4}, "3x3")


def einsum(sizes: Sizes) -> Iterator[Row]:
    batch, tokens, wide, narrow = sizes(8, 256, 1024, 16)
    for equation, shapes in (
        ("bqhd,bkhd->bhqk", [(batch, tokens, 12, 64)] * 2),
        ("ij,jk,kl->il", [(wide, narrow), (narrow, wide), (wide, tokens)]),
    ):
        yield Row("Einsum", list(map(activations, shapes)), {"equation": equation}, equation)


FAMILIES = {"detection": [detection], "other windows": [other_windows], "einsum": [einsum]}
