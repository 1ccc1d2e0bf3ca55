import numpy as np
from drawing import Call, draws, is_float


@draws(
    "ReduceL1",
    "ReduceL2",
    "ReduceLogSum",
    "ReduceLogSumExp",
    "ReduceMax",
    "ReduceMean",
    "ReduceMin",
    "ReduceProd",
    "ReduceSum",
    "ReduceSumSquare",
)
def reduce(draw):
    dtype = draw.dtype()
    # A logarithm of integers is truncated, so the last bit of a float could show.
    while "Log" in draw.op and not is_float(dtype):
        dtype = draw.dtype()
    low, high = {"ReduceProd": (0.99, 1.01) if is_float(dtype) else (-1, 1), "ReduceLogSum": (1, 4)}.get(
        draw.op, (-4, 4)
    )
    data = draw.array(draw.shape(1, empty=draw.op in ("ReduceSum", "ReduceProd")), dtype, low, high)
    axes = draw.choice(None, *[draw.axes(data.ndim)] * 3)
    attributes = {"keepdims": draw.flag(), **({"axes": axes} if draw.has("axes") and axes else {})}
    inputs = [data] if draw.has("axes") or not axes else [data, np.int64(axes)]
    cancels = {"ReduceSum": 8 * data.size**0.5, "ReduceMean": 8, "ReduceLogSumExp": 8}.get(draw.op, 0)
    ulps = {"ReduceMax": 0, "ReduceMin": 0, "ReduceProd": 4 * data.size**0.5 + 4}.get(draw.op, 16)
    call = Call(inputs, attributes, ulps=ulps, absolute_ulps=cancels)
    if draw.op == "ReduceSumSquare" and not is_float(dtype):
        # ONNX's evaluator widens the type.
        call.oracle = lambda: [np.sum(data * data, axes and tuple(axes), dtype, keepdims=bool(attributes["keepdims"]))]
    return call


@draws("ArgMax", "ArgMin")
def arg_extreme(draw):
    data = draw.array(draw.shape(1, empty=False), np.int8, 0, 9).astype(draw.dtype())
    last = {"select_last_index": draw.flag()} if draw.has("select_last_index") else {}
    return Call([data], {"axis": draw.axis(data.ndim), "keepdims": draw.flag(), **last}, ulps=0)


@draws("GlobalAveragePool", "GlobalMaxPool")
def global_pool(draw):
    x = draw.array(draw.shape(3, 5, empty=False), draw.dtype())
    # ONNX's evaluator gets GlobalMaxPool's shape wrong unless there are two spatial axes.
    pool = np.max if draw.op == "GlobalMaxPool" else np.mean
    return Call([x], absolute_ulps=8, oracle=lambda: [pool(x.astype(float), tuple(range(2, x.ndim)), keepdims=True)])


@draws("Softmax", "LogSoftmax", "Hardmax")
def softmax(draw):
    x = draw.array(draw.shape(2, empty=False, limit=20000), draw.dtype())
    axis = draw.choice(draw.axis(x.ndim), x.ndim - 1)
    # Only ONNX Runtime flattens as the older versions do, and its Hardmax takes only float32.
    if draw.op == "Hardmax" and draw.opset < 13 and x.dtype == np.float64:
        x = x.astype(np.float32)
    return Call([x], {"axis": axis}, ulps=16, absolute_ulps=8 * (draw.op == "LogSoftmax"))
