import numpy as np
from drawing import Call, draws, is_float


@draws("Gather")
def gather(draw):
    data = draw.array(draw.shape(1, 4, empty=False, limit=2000), draw.dtype())
    axis = draw.axis(data.ndim)
    size = data.shape[axis]
    indices = draw.array(draw.shape(0, 2, limit=40), draw.dtype(1), -size if draw.opset >= 11 else 0, size - 1)
    return Call([data, indices], {"axis": axis}, ulps=0)


def element_indices(draw, data, axis):
    """For GatherElements and ScatterElements: no larger than `data`, except along the axis."""
    shape = [draw.choice(size, draw.integer(1, size)) for size in data.shape]
    shape[axis] = draw.integer(0, 2 * shape[axis])
    size = data.shape[axis]
    return draw.array(shape, draw.dtype(1), -size if draw.opset >= 11 else 0, size - 1)


def coordinates_of(indices, axis):
    at = list(np.indices(indices.shape))
    at[axis] = indices
    return tuple(at)


def index_tuples(draw, rows, sizes):
    return np.stack([draw.array(rows, np.int64, -size, size - 1) for size in sizes], -1)


@draws("GatherElements")
def gather_elements(draw):
    data = draw.array(draw.shape(1, 4, empty=False), draw.dtype())
    axis = draw.axis(data.ndim)
    indices = element_indices(draw, data, axis)
    return Call([data, indices], {"axis": axis}, ulps=0, oracle=lambda: [data[coordinates_of(indices, axis)]])


@draws("GatherND")
def gather_nd(draw):
    data = draw.array(draw.shape(1, 4, empty=False, limit=1000), draw.dtype())
    batch = draw.integer(0, data.ndim - 1) if draw.has("batch_dims") else 0
    sizes = data.shape[batch : draw.integer(batch + 1, data.ndim)]
    indices = index_tuples(draw, data.shape[:batch] + draw.shape(0, 2, limit=30), sizes)
    return Call([data, indices], {"batch_dims": batch} if batch else {}, ulps=0)


@draws("ReverseSequence")
def reverse_sequence(draw):
    x, batch = draw.array(draw.shape(2, 4, empty=False), draw.dtype()), draw.flag()
    lengths = draw.array(x.shape[batch], np.int64, 0, x.shape[1 - batch])
    return Call([x, lengths], {"batch_axis": batch, "time_axis": 1 - batch}, ulps=0)


def scatter_call(draw, data, indices, at, attributes):
    """The oracle makes the updates in order, and short floats round once."""
    functions = {"add": np.add, "mul": np.multiply} | (
        {"max": np.maximum, "min": np.minimum} if draw.opset >= 18 else {}
    )
    reduction = draw.choice("none", *functions) if draw.has("reduction") else "none"
    # Long products stay in range.
    updates = draw.array(data[at].shape, data.dtype, *((0.9, 1.1) if is_float(data.dtype) else (-3, 3)))

    def oracle():
        result = data.astype(np.float64) if is_float(data.dtype) else data.copy()
        if reduction == "none":
            result[at] = updates
        else:
            functions[reduction].at(result, at, updates.astype(result.dtype))
        return [result]

    if reduction != "none":
        attributes["reduction"] = reduction
    rounds = reduction in ("add", "mul")
    return Call([data, indices, updates], attributes, ulps=16 * rounds, absolute_ulps=16 * rounds, oracle=oracle)


@draws("Scatter", "ScatterElements")
def scatter_elements(draw):
    data = draw.array(draw.shape(1, 4, empty=False), draw.dtype())
    axis = draw.axis(data.ndim)
    indices = element_indices(draw, data, axis)
    return scatter_call(draw, data, indices, coordinates_of(indices, axis), {"axis": axis})


@draws("ScatterND")
def scatter_nd(draw):
    data = draw.array(draw.shape(1, 4, empty=False, limit=2000), draw.dtype())
    indices = index_tuples(draw, draw.shape(0, 2, limit=60), data.shape[: draw.integer(1, data.ndim)])
    return scatter_call(draw, data, indices, tuple(np.moveaxis(indices, -1, 0)), {})


@draws("TensorScatter")
def tensor_scatter(draw):
    cache = draw.array(draw.shape(2, 4, empty=False), draw.dtype())
    axis, mode = draw.integer(1, cache.ndim - 1), draw.choice("linear", "circular")
    room = cache.shape[axis]
    length = draw.integer(1, room)
    update = draw.array((*cache.shape[:axis], length, *cache.shape[axis + 1 :]), cache.dtype)
    starts = draw.array(len(cache), np.int64, 0, room - length if mode == "linear" else 3 * room)
    given = draw.choice([starts], [starts], [])

    def oracle():
        result = cache.copy()
        for i, start in enumerate(starts * len(given)):
            result[i].swapaxes(0, axis - 1)[(start + np.arange(length)) % room] = update[i].swapaxes(0, axis - 1)
        return [result]

    return Call([cache, update, *given], {"axis": axis - cache.ndim * draw.flag(), "mode": mode}, ulps=0, oracle=oracle)
