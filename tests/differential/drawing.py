"""Seeded random calls. Each draws_*.py file registers, with @draws, how to make a valid call of its operators."""

import functools
import zlib
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np
import onnx

DRAWS = {}
ONNX_NAMES = {"float32": "float", "float64": "double"}
ORDINARY_TYPES = [
    "float32",
    "float16",
    "bfloat16",
    "float64",
    *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)),
    "bool",
]


def draws(*operators):
    def register(function):
        DRAWS.update(dict.fromkeys(operators, function))
        return function

    return register


def dtype_named(name):
    return np.dtype(getattr(ml_dtypes, name, name))


def is_float(dtype):
    return "float" in np.dtype(dtype).name


@dataclass
class Call:
    inputs: list
    attributes: dict = field(default_factory=dict)
    outputs: int | None = None
    # What rounding may cost, in units of the result's own last place and of the last place of 1 as it is computed.
    ulps: float = 4
    absolute_ulps: float = 0
    # The expected outputs in NumPy, where ONNX Runtime and ONNX's evaluator are both wrong or lack the operator.
    oracle: object = None


class Draw:
    """The choices of one call. Successive seeds go through the operator's versions, newest first."""

    def __init__(self, op, versions, seed):
        self.op = op
        self.opset = versions[-1 - seed % len(versions)]
        self.random = np.random.default_rng([seed, zlib.crc32(op.encode())])

    @functools.cached_property
    def schema(self):
        return onnx.defs.get_schema(self.op, self.opset)

    def has(self, attribute):
        return attribute in self.schema.attributes

    def choice(self, *options):
        return options[self.random.integers(len(options))]

    def integer(self, low, high):
        """Both ends included."""
        return int(self.random.integers(low, high + 1))

    def flag(self):
        return self.integer(0, 1)

    def dtype(self, formal=0, but=()):
        """A type that the schema allows for an input, or for the output of an operator with none."""
        allowed = (self.schema.inputs or self.schema.outputs)[formal].types
        names = [name for name in ORDINARY_TYPES if f"tensor({ONNX_NAMES.get(name, name)})" in allowed]
        return dtype_named(self.choice(*(name for name in names if name not in but)))

    def shape(self, lowest_rank=0, highest_rank=4, empty=True, limit=6000):
        """Mostly short axes, with some that span several vectors, and now and then an empty one."""
        shape = []
        for _ in range(self.integer(lowest_rank, highest_rank)):
            shape.append(self.integer(1, min(self.choice(2, 4, 9, 70, 600), limit)))
            limit //= shape[-1]
        if shape and empty and self.integer(0, 11) == 0:
            shape[0] = 0
        return tuple(int(size) for size in self.random.permutation(shape))

    def broadcastable(self, shape):
        return tuple(self.choice(size, size, 1) for size in shape[self.choice(0, 0, self.integer(0, len(shape))) :])

    def axis(self, rank, negative_since=11):
        return self.integer(-rank if self.opset >= negative_since else 0, rank - 1)

    def axes(self, rank, negative_since=11):
        """Distinct axes in any order, at least one."""
        chosen = self.random.permutation(rank)[: self.integer(1, rank)]
        return [int(axis) - rank * (self.flag() if self.opset >= negative_since else 0) for axis in chosen]

    def array(self, shape, dtype, low=-4.0, high=4.0):
        """Uniform values. Integers include both ends, within their type's range."""
        dtype = np.dtype(dtype)
        if dtype.kind == "b":
            return np.asarray(self.random.random(shape) < 0.5)
        if is_float(dtype):
            return np.asarray(self.random.uniform(low, high, shape)).astype(dtype)
        limits = np.iinfo(dtype)
        return np.asarray(
            self.random.integers(max(int(low), limits.min), min(int(high), limits.max), shape, dtype, True)
        )
