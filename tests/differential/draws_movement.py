import numpy as np
from drawing import Call, draws


def data_of(draw, lowest_rank=0, highest_rank=4, **options):
    return draw.array(draw.shape(lowest_rank, highest_rank, **options), draw.dtype())


def exact(draw, data, lists, attributes=None, **options):
    """Lists of integers go as attributes where this version has them, and otherwise as the next inputs."""
    inputs = [None if values is None else np.int64(values) for name, values in lists.items() if not draw.has(name)]
    named = {name: values for name, values in lists.items() if draw.has(name) and values is not None}
    return Call([data, *inputs], {**named, **(attributes or {})}, ulps=0, **options)


@draws("Identity", "Size")
def whole(draw):
    return exact(draw, data_of(draw), {})


@draws("Shape")
def shape(draw):
    return exact(
        draw,
        data_of(draw),
        {},
        {name: draw.integer(-5, 5) for name in ("start", "end") if draw.has(name) and draw.flag()},
    )


@draws("Reshape")
def reshape(draw):
    data = data_of(draw, 2, empty=False)
    return exact(draw, data, {"shape": draw.choice([0, -1], [-1], data.shape[::-1], [data.shape[-1], 1, -1])})


@draws("Flatten")
def flatten(draw):
    data = data_of(draw, 1)
    return exact(draw, data, {}, {"axis": draw.choice(draw.axis(data.ndim), data.ndim)})


@draws("Squeeze", "Unsqueeze")
def unit_axes(draw):
    data = data_of(draw, 0, 3)
    axes = sorted(draw.axes(data.ndim + 2, negative_since=99)[:2] or [0])
    axes = [min(axis, data.ndim + i) for i, axis in enumerate(axes)]
    if draw.op == "Unsqueeze":
        return exact(draw, data, {"axes": axes})
    return exact(draw, np.expand_dims(data, axes), {"axes": draw.choice(axes, None)})


@draws("Transpose")
def transpose(draw):
    data = data_of(draw, 1, 5, limit=60000)
    return exact(draw, data, {}, draw.choice({}, *[{"perm": draw.random.permutation(data.ndim).tolist()}] * 3))


@draws("Expand")
def expand(draw):
    shape = draw.shape(1, empty=False)
    return exact(draw, draw.array(draw.broadcastable(shape), draw.dtype()), {"shape": draw.broadcastable(shape)})


@draws("Tile")
def tile(draw):
    data = data_of(draw, 1, limit=600)
    return exact(draw, data, {"repeats": [draw.integer(1, 3) for _ in data.shape]})


@draws("Slice")
def slices(draw):
    data = data_of(draw, 1)
    axes = draw.axes(data.ndim)
    bounds = [
        [draw.choice(draw.integer(-data.shape[axis], data.shape[axis]), end) for axis in axes] for end in (0, 1 << 40)
    ]
    lists = {"starts": bounds[0], "ends": bounds[1], "axes": axes}
    if draw.opset >= 10:
        lists["steps"] = [draw.choice(1, 1, 2, 7, -1, -3) for _ in axes]
        for i, step in enumerate(lists["steps"]):
            if step < 0:
                bounds[0][i], bounds[1][i] = bounds[1][i], bounds[0][i]
    return exact(draw, data, lists)


@draws("Split")
def split(draw):
    data = data_of(draw, 1)
    axis = draw.axis(data.ndim)
    cuts = sorted(draw.integer(0, data.shape[axis]) for _ in range(draw.integer(0, 3)))
    sizes = np.diff([0, *cuts, data.shape[axis]]).tolist()
    return exact(draw, data, {"split": sizes}, {"axis": axis}, outputs=len(sizes))


@draws("Concat")
def concat(draw):
    shape, dtype = list(draw.shape(1, limit=2000)), draw.dtype()
    axis = draw.axis(len(shape))
    inputs = []
    for _ in range(draw.choice(1, 2, 3, 11)):
        inputs.append(draw.array(shape, dtype))
        shape[axis] = draw.choice(0, 1, 3, 8, 16)
    return Call(inputs, {"axis": axis}, ulps=0)


@draws("DepthToSpace", "SpaceToDepth")
def blocks(draw):
    block, (n, c, h, w) = draw.integer(1, 3), draw.shape(4, 4, empty=False, limit=700)
    shape = (n, c * block**2, h, w) if draw.op == "DepthToSpace" else (n, c, h * block, w * block)
    mode = {"mode": draw.choice("DCR", "CRD")} if draw.has("mode") else {}
    return Call([draw.array(shape, draw.dtype())], {"blocksize": block, **mode}, ulps=0)


@draws("Pad")
def pad(draw):
    data = data_of(draw, 1, 3, empty=False, limit=1000)
    mode = draw.choice("constant", "constant", "reflect", "edge", "wrap" if draw.opset >= 19 else "edge")
    pads = [draw.choice(0, 1, 2, 7, -1 if size > 2 else 0) for size in data.shape * 2]
    value = draw.array((), data.dtype)
    call = exact(draw, data, {"pads": pads}, {"mode": mode, **({"value": float(value)} if draw.has("value") else {})})
    if draw.has("value"):
        value = np.float32(value)
    else:
        call.inputs.append(value)
    pairs = list(zip(pads[: data.ndim], pads[data.ndim :], strict=True))
    cropped = data[tuple(slice(max(-low, 0), high if high < 0 else None) for low, high in pairs)]
    # The peers refuse a reflection that is longer than the axis.
    call.oracle = lambda: [
        np.pad(cropped, np.maximum(pairs, 0), mode, **({"constant_values": value} if mode == "constant" else {}))
    ]
    return call


@draws("Trilu")
def trilu(draw):
    return Call([data_of(draw, 2), draw.choice(None, np.int64(draw.integer(-9, 9)))], {"upper": draw.flag()}, ulps=0)


@draws("OneHot")
def one_hot(draw):
    depth = draw.choice(1, 3, 40)
    indices = draw.array(draw.shape(1, 3, limit=200), np.int64, -depth if draw.opset >= 11 else 0, depth - 1)
    # ONNX's evaluator blends the two values arithmetically, which is exact only for whole numbers.
    values = draw.array(2, np.int8, 0, 9).astype(draw.dtype(2))
    return Call(
        [indices.astype(draw.choice(np.int64, np.float32)), np.int64(depth), values],
        {"axis": draw.integer(-1, indices.ndim)},
        ulps=0,
    )


@draws("Dropout")
def dropout(draw):
    return Call([data_of(draw)], outputs=draw.integer(1, 2) if draw.opset >= 12 else 1, ulps=0)
