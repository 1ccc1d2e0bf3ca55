import ml_dtypes
import numpy as np
from drawing import Call, draws


@draws("BatchNormalization")
def batch_normalization(draw):
    dtype, shape = draw.dtype(), draw.shape(2, 5, empty=False)
    training = {"training_mode": draw.flag()} if draw.has("training_mode") else {}
    parameters = [draw.array(shape[1], dtype, 0.5, 2) for _ in range(4)]
    return Call([draw.array(shape, dtype), *parameters], {"epsilon": 0.25, **training}, absolute_ulps=32)


@draws("GlobalLpPool")
def global_lp_pool(draw):
    x, p = draw.array(draw.shape(3, 5, empty=False), draw.dtype()), draw.integer(1, 4)
    axes = tuple(range(2, x.ndim))
    return Call(
        [x], {"p": p}, ulps=16, oracle=lambda: [(abs(x.astype(float)) ** p).sum(axes, keepdims=True) ** (1 / p)]
    )


def spread(draw, shape, dtype):
    """Values whose neighbours differ by about 1, so that no row's variance is ill-conditioned."""
    steps = np.indices(shape).sum(0) % 2 * 2.0
    return (draw.array(shape, np.float64, -0.5, 0.5) + steps).astype(dtype)


@draws("LayerNormalization", "RMSNormalization")
def over_trailing_axes(draw):
    dtype, shape = draw.dtype(), draw.shape(1, empty=False, limit=20000)
    axis = draw.choice(draw.axis(len(shape), negative_since=0), -1)
    layer = draw.op == "LayerNormalization"
    parameters = [draw.array(shape[axis:], dtype, -1, 1) for _ in range(draw.integer(1, 2) if layer else 1)]
    # LayerNormalization rounds a short float three times.
    rounding = 3 * float(ml_dtypes.finfo(dtype).eps) * 2**23 if layer and dtype.itemsize == 2 else 16
    outputs = draw.choice(1, 1, 3) if layer and dtype != np.float64 else 1
    return Call([spread(draw, shape, dtype), *parameters], {"axis": axis, "epsilon": 0.125}, outputs, 16, rounding)


@draws("InstanceNormalization", "GroupNormalization")
def over_groups(draw):
    dtype, (n, groups, *rest) = draw.dtype(), draw.shape(3, 4, empty=False)
    grouped = draw.op == "GroupNormalization"
    channels = groups * (draw.integer(1, 3) if grouped else 1)
    parameters = [draw.array(groups if draw.opset < 21 else channels, dtype, -1, 1) for _ in range(2)]
    attributes = {"epsilon": 0.125, **({"num_groups": groups} if grouped else {})}
    return Call([spread(draw, (n, channels, *rest), dtype), *parameters], attributes, ulps=16, absolute_ulps=16)


@draws("LpNormalization")
def lp_normalization(draw):
    x = draw.array(draw.shape(1, empty=False), draw.dtype())
    return Call([x], {"axis": draw.axis(x.ndim, negative_since=0), "p": draw.integer(1, 2)}, ulps=16)


@draws("MeanVarianceNormalization")
def mean_variance_normalization(draw):
    x = spread(draw, [size + 1 for size in draw.shape(4, 4, empty=False, limit=1000)], draw.dtype())
    return Call([x], draw.choice({}, {"axes": sorted(draw.axes(4, negative_since=99))}), ulps=16, absolute_ulps=16)


@draws("RotaryEmbedding")
def rotary_embedding(draw):
    dtype, (batch, heads, length), size = (
        draw.dtype(),
        draw.shape(3, 3, empty=False, limit=60),
        draw.choice(2, 6, 16, 64),
    )
    rotated = draw.choice(size, 2 * draw.integer(1, size // 2))
    positions = draw.choice(None, draw.array((batch, length), np.int64, 0, 9))
    caches = [
        draw.array((*((batch, length) if positions is None else (10,)), rotated // 2), dtype, -1, 1) for _ in range(2)
    ]
    x = draw.array(draw.choice((batch, heads, length, size), (batch, length, heads * size)), dtype)
    attributes = {"interleaved": draw.flag(), "num_heads": heads, "rotary_embedding_dim": rotated % size}
    return Call([x, *caches, positions], attributes, absolute_ulps=8)


@draws("SimplifiedLayerNormalization")
def simplified_layer_normalization(draw):
    dtype, shape = draw.choice(np.float32, np.float16), draw.shape(1, empty=False)
    axis = draw.axis(len(shape), negative_since=0)
    x, scale = draw.array(shape, dtype), draw.array(shape[axis:], dtype)
    inverse = 1 / np.sqrt(np.mean(x.astype(float) ** 2, tuple(range(axis % x.ndim, x.ndim)), keepdims=True) + 0.125)
    return Call([x, scale], {"axis": axis, "epsilon": 0.125}, 2, 16, oracle=lambda: [x * inverse * scale, inverse])
