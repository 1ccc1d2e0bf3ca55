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
