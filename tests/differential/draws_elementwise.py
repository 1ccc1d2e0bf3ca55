"""Arithmetic, the elementary functions, comparisons and bits."""

import numpy as np
from drawing import Call, draws, is_float

DOMAINS = {"Acos": (-1, 1), "Asin": (-1, 1), "Atanh": (-1, 1), "Acosh": (1, 30), "Log": (0, 30), "Sqrt": (0, 30)}


def operand(draw, shape, dtype):
    """Small values, which often tie, or for integers also their whole range."""
    reach = 4 if is_float(dtype) else draw.choice(4, 2**20, 2**64)
    return draw.array(shape, dtype, -reach, reach)


def operands(draw, count, dtype=None, broadcast=True):
    dtype, shape = dtype or draw.dtype(), draw.shape()
    return [operand(draw, draw.broadcastable(shape) if broadcast else shape, dtype) for _ in range(count)]


def with_special_values(draw, array):
    if not is_float(array.dtype):
        return array
    special = draw.random.choice([0.0, -0.0, 1.0, 1e-40, -1e-40, np.inf, -np.inf, np.nan], array.shape)
    return np.where(draw.random.random(array.shape) < 0.3, special.astype(array.dtype), array)


@draws(*DOMAINS, "Atan", "Asinh", "Cos", "Cosh", "Erf", "Exp", "Reciprocal", "Sin", "Sinh", "Tan", "Tanh")
def function(draw):
    dtype = draw.dtype()
    # Version 9 of Erf takes integers, which no peer does.
    while not is_float(dtype):
        dtype = draw.dtype()
    return Call([draw.array(draw.shape(), dtype, *DOMAINS.get(draw.op, (-10, 10)))])


@draws("Abs", "BitwiseNot", "Ceil", "Floor", "IsInf", "IsNaN", "Neg", "Not", "Round", "Sign")
def exact_unary(draw):
    attributes = {name: draw.flag() for name in ("detect_negative", "detect_positive") if draw.has(name)}
    return Call([with_special_values(draw, *operands(draw, 1))], attributes, ulps=0)


@draws("Add", "Mul", "Sub")
def arithmetic(draw):
    return Call(operands(draw, 2), ulps=1)


@draws("And", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Or", "Xor")
@draws("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
def exact_binary(draw):
    return Call([with_special_values(draw, x) for x in operands(draw, 2)], ulps=0)


@draws("Div", "Mod")
def division(draw):
    a, b = operands(draw, 2)
    # These can crash a peer. The tests of the formulas have them.
    b = np.where((b == 0) | (b == -1), np.ones_like(b), b)
    attributes = {"fmod": 1 if is_float(a.dtype) else draw.flag()} if draw.op == "Mod" else {}
    return Call([a, b], attributes, ulps=int(draw.op == "Div"))


@draws("BitShift")
def bit_shift(draw):
    dtype, shape = draw.dtype(), draw.shape()
    count = draw.array(draw.broadcastable(shape), dtype, 0, 8 * dtype.itemsize - 1)
    return Call([operand(draw, shape, dtype), count], {"direction": draw.choice("LEFT", "RIGHT")}, ulps=0)


@draws("Max", "Min")
def extreme(draw):
    inputs = operands(draw, draw.choice(1, 2, 3, 12), broadcast=draw.opset >= 8)
    return Call([with_special_values(draw, x) for x in inputs], ulps=0)


@draws("Mean", "Sum")
def total(draw):
    inputs = operands(draw, draw.choice(1, 2, 3, 12), broadcast=draw.opset >= 8)
    divisor = len(inputs) if draw.op == "Mean" else 1
    return Call(inputs, absolute_ulps=32, oracle=lambda: [sum(x.astype(float) for x in inputs) / divisor])


@draws("Clip")
def clip(draw):
    (x,) = operands(draw, 1)
    if draw.has("min"):
        return Call([x], {name: bound for name, bound in (("min", -1.5), ("max", 2.0)) if draw.flag()}, ulps=0)
    return Call([x, *(operand(draw, (), x.dtype) if draw.flag() else None for _ in range(2))], ulps=0)


@draws("Where")
def where(draw):
    dtype, shape = draw.dtype(1), draw.shape()
    choices = [with_special_values(draw, operand(draw, draw.broadcastable(shape), dtype)) for _ in range(2)]
    return Call([draw.array(draw.broadcastable(shape), bool), *choices], ulps=0)


@draws("Pow")
def power(draw):
    dtype, shape = draw.dtype(), draw.shape()
    exponent_dtype = draw.dtype(1) if draw.opset >= 12 else dtype
    y = draw.array(draw.broadcastable(shape), exponent_dtype, -3 if is_float(dtype) else 0, 9)
    if not is_float(dtype) or draw.flag():
        y = np.asarray(np.round(y.astype(float))).astype(y.dtype)
    return Call([draw.array(shape, dtype, -9, 9), y])
