import math
from fractions import Fraction

import numpy as np
from drawing import Call, draws, is_float
from peers import in_float32

TRANSFORMS = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"]


def image(draw, rank):
    return draw.array(
        (draw.integer(1, 2), draw.integer(1, 3), *(draw.integer(2, 24) for _ in range(rank))), draw.dtype()
    )


def mode_for(draw, x, nearest, *others):
    """The peers disagree on how interpolated integers round."""
    return draw.choice(nearest, *others, *others) if is_float(x.dtype) else nearest


@draws("Upsample")
def upsample(draw):
    x = image(draw, 2)
    scales = [1.0, 1.0, draw.choice(1.0, 1.5, 2.0, 3.0), draw.choice(1.25, 2.0, 4.0)]
    mode = mode_for(draw, x, "nearest", "linear")

    def oracle():
        y = x.astype(np.float64) if is_float(x.dtype) else x
        for axis in (2, 3):
            at = np.arange(int(x.shape[axis] * scales[axis])) / scales[axis]
            if mode == "nearest":
                y = y.take(at.astype(int), axis)
            else:
                y = np.apply_along_axis(lambda line, at=at: np.interp(at, np.arange(len(line)), line), axis, y)
        return [y]

    if draw.has("scales"):
        return Call([x], {"mode": mode, "scales": scales}, absolute_ulps=16, oracle=oracle)
    return Call([x, np.float32(scales)], {"mode": mode}, absolute_ulps=16, oracle=oracle)


def nearest_in_fractions(x, sizes, regions, transform, rounding):
    """The peers round the scale, and so break some exact ties the wrong way."""
    half = Fraction(1, 2)
    rounded = {
        "round_prefer_floor": lambda at: math.ceil(at - half),
        "round_prefer_ceil": lambda at: math.floor(at + half),
        "floor": math.floor,
        "ceil": math.ceil,
    }[rounding]
    for axis, (old, new) in enumerate(zip(x.shape, map(int, sizes), strict=True)):
        crops = transform == "tf_crop_and_resize"
        start, end = map(Fraction, regions.get(axis, (0, 1)) if crops else (0, 1))
        centre = half if "half_pixel" in transform else 0
        if crops or transform == "align_corners":
            points = [(start + i * (end - start) / max(new - 1, 1)) * (old - 1) for i in range(new)]
        else:
            points = [(i + centre) * Fraction(old, new) - centre for i in range(new)]
        x = x.take([min(max(rounded(at), 0), old - 1) for at in points], axis)
        x.swapaxes(0, axis)[[crops and not 0 <= at <= old - 1 for at in points]] = 1
    return [x]


@draws("Resize")
def resize(draw):
    x = image(draw, draw.integer(1, 3))
    axes = list(range(x.ndim))
    scales = np.float32([1, 1, *(draw.choice(0.5, 0.75, 1, 1.5, 2, 3) for _ in x.shape[2:])])
    sizes = np.array([*x.shape[:2], *(draw.integer(2, 30) for _ in x.shape[2:])])
    if draw.opset < 11:
        return Call([x, scales], {"mode": mode_for(draw, x, "nearest", "linear")}, absolute_ulps=16)
    transform = draw.choice(*TRANSFORMS, *["half_pixel_symmetric"] * (draw.opset >= 19))
    attributes = {
        "mode": mode_for(draw, x, "nearest", "linear", "cubic"),
        "coordinate_transformation_mode": transform,
        "nearest_mode": draw.choice("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        "cubic_coeff_a": draw.choice(-0.75, -0.5),
        "extrapolation_value": 1.0,
    }
    if attributes["mode"] != "nearest":
        attributes |= {"exclude_outside": draw.flag()} | ({"antialias": draw.flag()} if draw.has("antialias") else {})
    # The peers differ from the specification, and from each other, where these have one output or a fractional size.
    by_size = draw.flag() or transform in ("pytorch_half_pixel", "align_corners", "tf_crop_and_resize")
    if draw.has("axes") and draw.flag():
        axes = attributes["axes"] = [int(axis) for axis in draw.random.permutation(axes[2:])]
        if by_size and transform in ("half_pixel", "asymmetric"):
            attributes["keep_aspect_ratio_policy"] = draw.choice("stretch", "not_larger", "not_smaller")
    starts = [0 if axis < 2 else draw.choice(-0.25, 0, 0.25) for axis in axes]
    ends = [1 if axis < 2 else draw.choice(0.75, 1, 1.25) for axis in axes]
    rest = [np.float32([]), sizes[axes]] if by_size else [scales[axes]]
    call = Call([x, np.float32(starts + ends), *rest], attributes, absolute_ulps=32)
    stretches = by_size and attributes.get("keep_aspect_ratio_policy", "stretch") == "stretch"
    if attributes["mode"] == "nearest" and stretches:
        regions = {axis: (starts[i], ends[i]) for i, axis in enumerate(axes)}
        call.oracle = lambda: nearest_in_fractions(x, sizes, regions, transform, attributes["nearest_mode"])
    return call


@draws("GridSample")
def grid_sample(draw):
    rank = 2 if draw.opset < 20 else draw.choice(1, 2, 2, 3)
    x = image(draw, rank)
    modes = ("bilinear", "bicubic") if draw.opset < 20 else ("linear", "cubic")[: 2 if rank < 3 else 1]
    attributes = {
        "mode": mode_for(draw, x, "nearest", *modes),
        "padding_mode": draw.choice("zeros", "border", "reflection"),
        "align_corners": draw.flag(),
    }
    # Odd multiples of 1/128 give coordinates that are exact in every type, and never a tie.
    points = draw.array((len(x), *(draw.integer(1, 6) for _ in range(rank)), rank), np.int64, -96, 95)
    grid = ((2 * points + 1) / 128).astype(draw.dtype(1))

    def as_planes():
        """ONNX's evaluator moves the point onto the border, where ONNX Runtime and PyTorch pad each of its taps."""
        planes = [x[:, :, None], np.concatenate([grid, 0 * grid], -1)[:, None]] if rank == 1 else [x, grid]
        y = in_float32("GridSample", draw.opset, planes, attributes, 1)[0]
        return [y[:, :, 0] if rank == 1 else y]

    differs = "cubic" in attributes["mode"] and attributes["padding_mode"] == "border"
    return Call([x, grid], attributes, absolute_ulps=32, oracle=as_planes if differs else None)


@draws("AffineGrid")
def affine_grid(draw):
    size = np.array([draw.integer(1, 3), 3, *(draw.integer(2, 14) for _ in range(draw.integer(2, 3)))])
    theta = draw.array((size[0], len(size) - 2, len(size) - 1), draw.dtype())
    return Call([theta, size], {"align_corners": draw.flag()}, absolute_ulps=16)
