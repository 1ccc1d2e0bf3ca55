import numpy as np
from drawing import Call, draws
from draws_products import factor, ragged
from draws_windows import eighths


@draws("RoiAlign")
def roi_align(draw):
    dtype, count, size = draw.dtype(), draw.integer(1, 6), draw.integer(1, 14)
    x = factor(draw, (draw.integer(1, 2), ragged(draw, 20), size, draw.integer(1, 14)), dtype)
    corners = eighths(draw, (count, 2), np.float64, -4, size)
    # An odd number of sixteenths across keeps samples off the image's border, where the result jumps.
    extents = eighths(draw, (count, 2), np.float64, 0, draw.choice(3, 20, 90)) + 1 / 16
    attributes = {"mode": draw.choice("avg", "avg", "max"), "sampling_ratio": draw.choice(0, 0, 1, 2, 3)}
    attributes |= {"output_height": draw.choice(1, 2, 4), "output_width": draw.choice(1, 2, 4)}
    attributes |= {"spatial_scale": draw.choice(1.0, 0.5)}
    if draw.has("coordinate_transformation_mode"):
        attributes["coordinate_transformation_mode"] = draw.choice("half_pixel", "output_half_pixel")
    rois = np.hstack([corners, corners + extents]).astype(dtype)
    # A coordinate of up to 16 is rounded a few times on each axis, and the image's slope is up to 2.
    return Call([x, rois, draw.array((count,), np.int64, 0, len(x) - 1)], attributes, absolute_ulps=128)


@draws("NonMaxSuppression")
def non_max_suppression(draw):
    batch, classes, count, centred = draw.integer(1, 2), draw.integer(1, 3), ragged(draw, 400), draw.flag()
    places = draw.array((batch, count, 2), np.int64, 0, draw.choice(4, 40))
    sizes = draw.array((batch, count, 2), np.int64, 0 if centred else -8, 8)
    boxes = np.concatenate([places, sizes if centred else places + sizes], -1).astype(np.float32)
    scores = draw.array((batch, classes, count), np.int64, 0, 100).astype(np.float32)
    # No quotient of these small whole areas is near a threshold but 0.
    limits = [np.array([draw.choice(1, 5, 2**62)]), np.float32([draw.choice(0, 0.2113, 0.5077)]), np.float32([50])]
    return Call([boxes, scores, *limits[: draw.choice(0, 1, 2, 2, 2, 3, 3, 3)]], {"center_point_box": centred})
