"""A benchmark row, and the forms in which each runtime takes it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Inputs repeat this many random values, so that a small case file can give C++ the very same elements.
PERIOD = 16381


@dataclass(frozen=True)
class Random:
    """An input of uniform random values. A constant one is a weight, which a runtime may pack ahead."""

    shape: tuple[int, ...]
    dtype: str = "float32"
    low: float = -4
    high: float = 4
    constant: bool = False

    def period(self, position: int) -> Array:
        values = np.random.default_rng(position).uniform(self.low, self.high, min(math.prod(self.shape), PERIOD))
        return values > 0 if self.dtype == "bool" else values.astype(self.dtype)


@dataclass(frozen=True)
class Row:
    """One operator call. Arrays among the inputs are constants of the model, and None leaves an input out."""

    op: str
    inputs: Sequence[Random | Array | None]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    note: str = ""
    opset: int = 23
    outputs: int = 1
    # The same in PyTorch, as a function of the torch module and the input tensors.
    torch: Callable[..., Any] | None = None
    # Whether ONNX Runtime's WebGPU provider takes so long over the row that it cannot be timed.
    stalls_ort_webgpu: bool = False
    # The outputs as a function of the inputs, where ONNX Runtime's are too rough to compare with.
    oracle: Callable[..., Sequence[Array]] | None = None
    family: str = ""

    @property
    def name(self) -> str:
        first = next(given for given in self.inputs if isinstance(given, Random))
        shape = "x".join(map(str, first.shape))
        return " ".join(filter(None, [self.op, self.note, first.dtype, shape]))

    def in_family(self, family: str) -> Row:
        return replace(self, family=family)

    def arrays(self) -> list[Array | None]:
        return [
            np.resize(given.period(i), given.shape) if isinstance(given, Random) else given
            for i, given in enumerate(self.inputs)
        ]

    def case(self, input_names: Sequence[str], outputs: Mapping[str, Array]) -> dict[str, Any]:
        """The row in the format of a case file."""
        inputs: dict[str, dict[str, Any]] = {}
        for i, (name, given) in enumerate(zip(input_names, self.inputs, strict=False)):
            if given is not None:
                values = given.period(i) if isinstance(given, Random) else given.ravel()
                data = {"kind": "cycle", "values": (values + 0).tolist()}
                inputs[name] = {"dtype": str(given.dtype), "shape": given.shape, "data": data}
                if isinstance(given, Random) and given.constant:
                    inputs[name]["constant"] = True
        return {
            "name": self.name,
            "op": self.op,
            "opset": self.opset,
            "attrs": self.attributes,
            "inputs": inputs,
            "outputs": {name: {"dtype": str(array.dtype), "shape": array.shape} for name, array in outputs.items()},
        }


class Sizes:
    """Seed 0 keeps each size as written. Other seeds scale it by up to 1.4 either way, to any integer."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed) if seed else None

    def __call__(self, *sizes: int) -> tuple[int, ...]:
        if self._random is None:
            return sizes
        spread = 0.35 / math.sqrt(len(sizes))
        return tuple(max(1, round(size * math.exp(self._random.uniform(-spread, spread)))) for size in sizes)
