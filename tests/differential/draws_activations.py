from drawing import Call, draws, is_float


@draws("Sigmoid")
def unary(draw):
    return Call([draw.array(draw.shape(), draw.dtype(), -20, 20)])


@draws("Shrink")
def shrink(draw):
    dtype = draw.dtype()
    # The peers wrap a negative result in an unsigned type, where opkiln saturates.
    attributes = {"lambd": draw.choice(1.5, 2.0), "bias": draw.choice(0.0, 1.0, 0.25 if is_float(dtype) else 2.0)}
    return Call([draw.array(draw.shape(), dtype, -50, 50)], attributes, ulps=1)
