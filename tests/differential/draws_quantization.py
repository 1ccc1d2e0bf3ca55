"""Casts and quantisation, with the compact types."""

import ml_dtypes
import numpy as np
import onnx
from drawing import ONNX_NAMES, ORDINARY_TYPES, Call, draws, dtype_named, is_float

COMPACT_FLOATS = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
NAMES = {
    **{name: ONNX_NAMES.get(name, name) for name in [*ORDINARY_TYPES, "int4", "uint4", "int2", "uint2"]},
    **{name: name.replace("_", "") for name in COMPACT_FLOATS},
    "float4_e2m1fn": "float4e2m1",
}


def any_dtype(draw, formal, but=()):
    names = [name for name, theirs in NAMES.items() if f"tensor({theirs})" in formal.types and name not in but]
    return dtype_named(draw.choice(*names))


def values(draw, shape, dtype, low, high):
    if dtype.kind == "b" or is_float(dtype):
        return draw.array(shape, dtype, low, high)
    limits = ml_dtypes.iinfo(dtype)
    return draw.array(shape, "int64", max(low, int(limits.min)), min(high, int(limits.max))).astype(dtype)


def code_of(dtype):
    return onnx.helper.np_dtype_to_tensor_dtype(dtype)


@draws("Cast", "CastLike")
def cast(draw):
    source, target = any_dtype(draw, draw.schema.inputs[0]), any_dtype(draw, draw.schema.outputs[0])
    low, high = -300, 300
    if is_float(source) and target.kind != "b" and not is_float(target):
        # Out of range, the specification leaves the result open.
        limits = ml_dtypes.iinfo(target)
        low, high = max(int(limits.min), -100), min(int(limits.max), 100)
    x = values(draw, draw.shape(), source, max(low, -200), min(high, 200))
    attributes = {"saturate": draw.flag()} if draw.has("saturate") else {}

    def oracle():
        wide = x.astype(np.float64 if is_float(source) else np.int64)
        if attributes.get("saturate", 1) and target.name in COMPACT_FLOATS:
            wide = np.clip(wide, -float(ml_dtypes.finfo(target).max), float(ml_dtypes.finfo(target).max))
        return [wide.astype(target)]

    if draw.op == "CastLike":
        return Call([x, np.zeros(1, target)], attributes, ulps=0, oracle=oracle)
    return Call([x], {"to": code_of(target), **attributes}, ulps=0, oracle=oracle)


@draws("BitCast")
def bit_cast(draw):
    source = draw.dtype(but=["bool"])
    sized = [dtype_named(name) for name in [*ORDINARY_TYPES, *COMPACT_FLOATS] if name != "bool"]
    target = draw.choice(*(dtype for dtype in sized if dtype.itemsize == source.itemsize))
    x = draw.array(draw.shape(), source, -100, 100)
    return Call([x], {"to": code_of(target)}, ulps=0, oracle=lambda: [x.view(target)])


def granularity(draw, shape):
    """The parameters' shape and the attributes, for one of the granularities that this version has."""
    kind = draw.integer(0, draw.has("axis") + draw.has("block_size"))
    axis, block = draw.axis(len(shape), 0), draw.choice(2, 3, 32)
    if kind < 2:
        return ((shape[axis],), {"axis": axis}) if kind else ((), {})
    blocks = list(shape)
    blocks[axis] = -(-shape[axis] // block)
    return blocks, {"axis": axis, "block_size": block}


def spread(parameter, shape, attributes):
    """A parameter as float32, in a shape that broadcasts to the tensor's."""
    wide, axis = parameter.astype(np.float32), attributes.get("axis", 0) % len(shape)
    if "block_size" in attributes:
        return wide.take(np.arange(shape[axis]) // attributes["block_size"], axis)
    return wide.reshape([-1] + [1] * (len(shape) - 1 - axis)) if wide.ndim else wide


@draws("QuantizeLinear")
def quantize_linear(draw):
    dtype, target, shape = draw.dtype(but=["int32"]), any_dtype(draw, draw.schema.inputs[2]), draw.shape(1)
    blocks, attributes = granularity(draw, shape)
    # Eighths give many ties.
    x = (draw.array(shape, "int16", -900, 900) / 8).astype(dtype)
    scale = draw.random.choice([0.25, 0.75, 0.1, 3, 20], blocks).astype(dtype)
    zero = values(draw, blocks, target, -3, 3)
    if left_out := draw.has("output_dtype") and draw.flag():
        attributes["output_dtype"], zero = code_of(target), np.zeros_like(zero)

    def oracle():
        quotient = (x.astype(np.float32) / spread(scale, shape, attributes)).astype(dtype).astype(np.float32)
        limits = (ml_dtypes.finfo if is_float(target) else ml_dtypes.iinfo)(target)
        y = (quotient if is_float(target) else np.rint(quotient)) + spread(zero, shape, attributes)
        return [np.clip(y, float(limits.min), float(limits.max)).astype(target)]

    return Call([x, np.asarray(scale), None if left_out else zero], attributes, ulps=0, oracle=oracle)


@draws("DequantizeLinear")
def dequantize_linear(draw):
    source, shape = any_dtype(draw, draw.schema.inputs[0]), draw.shape(1)
    blocks, attributes = granularity(draw, shape)
    x, scale = values(draw, shape, source, -200, 200), draw.array(blocks, draw.dtype(1), 0.1, 2)
    zero = values(draw, blocks, source, -3, 3) if source != np.int32 and draw.flag() else None

    def oracle():
        centred = x.astype(np.float32) - (0 if zero is None else spread(zero, shape, attributes))
        return [centred * spread(scale, shape, attributes)]

    return Call([x, scale, zero], attributes, ulps=1, oracle=oracle)


@draws("DynamicQuantizeLinear")
def dynamic_quantize_linear(draw):
    low, high = draw.choice((-4, 4), (-9, -1), (2, 300))
    return Call([draw.array(draw.shape(1, empty=False), "float32", low, high)], ulps=1)
