import numpy as np
from drawing import Call, draws, is_float


@draws("CumSum", "CumProd")
def cumulative(draw):
    dtype, shape = draw.dtype(), draw.shape(1, 4)
    x = draw.array(shape, dtype, *((0.9, 1.1) if is_float(dtype) else (-3, 3)))
    axis, exclusive, reverse = draw.axis(x.ndim), draw.flag(), draw.flag()

    def oracle():
        function = np.add if draw.op == "CumSum" else np.multiply
        lines = np.moveaxis(x.astype(np.float64) if is_float(dtype) else x, axis, 0)[:: 1 - 2 * reverse]
        padded = np.concatenate([np.full((1, *lines.shape[1:]), function.identity, lines.dtype), lines])
        running = function.accumulate(padded, dtype=lines.dtype)[1 - exclusive :][: len(lines)]
        return [np.moveaxis(running[:: 1 - 2 * reverse], 0, axis)]

    # Each step rounds, and the errors add up as a random walk.
    ulps = 4 + shape[axis] ** 0.5
    return Call(
        [x, np.array(axis, draw.dtype(1))], {"exclusive": exclusive, "reverse": reverse}, ulps=ulps, oracle=oracle
    )


def with_ties(draw, shape, dtype):
    spread = draw.choice(1, 4, 100)
    x = draw.array(shape, dtype, -spread, spread)
    return np.asarray(np.round(x.astype(np.float64))).astype(dtype) if is_float(dtype) and draw.flag() else x


@draws("TopK")
def top_k(draw):
    x = with_ties(draw, draw.shape(1, 4), draw.dtype())
    axis = draw.axis(x.ndim)
    k = min(x.shape[axis], draw.choice(0, 1, 3, 20, draw.integer(0, x.shape[axis]), x.shape[axis]))
    attributes = {"axis": axis} | ({"largest": draw.flag()} if draw.has("largest") else {})

    def oracle():
        keys = x.astype(np.float64) * (-1 if attributes.get("largest", 1) else 1)
        order = np.argsort(keys, axis, kind="stable").take(np.arange(k), axis)
        return [np.take_along_axis(x, order, axis), order]

    if draw.has("k"):
        return Call([x], attributes | {"k": k}, ulps=0, oracle=oracle)
    return Call([x, np.array([k])], attributes, ulps=0, oracle=oracle)


@draws("Unique")
def unique(draw):
    x = with_ties(draw, draw.shape(1, 3, limit=2000), draw.dtype())
    axis, is_sorted = draw.choice(None, draw.axis(x.ndim)), draw.flag()
    if axis is not None and x.size:
        x = x.take(draw.array(x.shape[axis], np.int64, 0, x.shape[axis] - 1), axis)

    def oracle():
        _, firsts, inverse, counts = np.unique(x.astype(np.float64), True, True, True, axis)
        order = np.arange(len(firsts)) if is_sorted else np.argsort(firsts)
        return [x.take(firsts[order], axis), firsts[order], np.argsort(order)[inverse.ravel()], counts[order]]

    return Call([x], {"sorted": is_sorted} | ({} if axis is None else {"axis": axis}), 4, ulps=0, oracle=oracle)


@draws("NonZero")
def non_zero(draw):
    x = with_ties(draw, draw.shape(0, 4), draw.dtype())
    return Call([x], ulps=0, oracle=lambda: [np.argwhere(x.astype(np.float64)).T])


@draws("Compress")
def compress(draw):
    x = draw.array(draw.shape(1, 4), draw.dtype())
    axis = draw.choice(None, draw.axis(x.ndim))
    size = x.size if axis is None else x.shape[axis]
    condition = draw.array(draw.choice(size, draw.integer(0, size)), bool)
    return Call([x, condition], {} if axis is None else {"axis": axis}, ulps=0)
