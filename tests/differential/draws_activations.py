import numpy as np
from drawing import Call, draws, dtype_named, is_float


@draws("HardSwish", "Mish", "Relu", "Sigmoid", "Softplus", "Softsign")
def unary(draw):
    return Call([draw.array(draw.shape(), draw.dtype(), -20, 20)])


@draws("Shrink")
def shrink(draw):
    dtype = draw.dtype()
    # The peers wrap a negative result in an unsigned type, where opkiln saturates.
    attributes = {"lambd": draw.choice(1.5, 2.0), "bias": draw.choice(0.0, 1.0, 0.25 if is_float(dtype) else 2.0)}
    return Call([draw.array(draw.shape(), dtype, -50, 50)], attributes, ulps=1)


@draws("Celu", "Elu", "LeakyRelu", "Selu", "Swish", "ThresholdedRelu")
def with_alpha(draw):
    attributes = draw.choice({}, {"alpha": 0.375}, {"alpha": 1.75})
    if draw.has("gamma") and draw.flag():
        attributes["gamma"] = 3.0
    return Call([draw.array(draw.shape(), draw.dtype(), -8, 8)], attributes)


@draws("HardSigmoid")
def hard_sigmoid(draw):
    attributes = draw.choice({}, {"alpha": 0.3, "beta": 0.6})
    return Call([draw.array(draw.shape(), draw.dtype())], attributes, absolute_ulps=1)


@draws("Gelu")
def gelu(draw):
    return Call([draw.array(draw.shape(), draw.dtype(), -6, 6)], {"approximate": draw.choice("none", "tanh")}, ulps=8)


@draws("PRelu")
def prelu(draw):
    dtype, shape = draw.dtype(), draw.shape()
    return Call([draw.array(shape, dtype), draw.array(draw.broadcastable(shape), dtype)], ulps=1)


@draws("SwiGLU")
def swiglu(draw):
    dtype, shape = dtype_named(draw.choice("float32", "float64", "float16", "bfloat16")), draw.shape()
    # Few enough gates that no sigmoid lies at a tie of the short floats, which round after each step.
    a, b = (draw.array(shape, "int8", -32, 32) / 8).astype(dtype), draw.array(shape, dtype)
    alpha = draw.choice(1.0, 0.5, -1.5)

    def oracle():
        gate = (1 / (1 + np.exp(-alpha * a.astype(float)))).astype(dtype)
        return [a * gate * b]

    return Call([np.asarray(a), b], {"alpha": alpha}, ulps=5, oracle=oracle)
