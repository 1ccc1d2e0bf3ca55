"""Writes ops.pyi, the type stubs of opkiln.ops, to the path given. The build runs it on the package that it made."""

import sys
from collections.abc import Iterable
from pathlib import Path

from . import ops
from ._schema import Attribute, Operand, Schema, docstring, schema_of, signature

HEADER = """\
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._core import Device, Tensor

class _DLPack(Protocol):
    def __dlpack__(self) -> Any: ...

_Host: TypeAlias = NDArray[Any] | np.generic | float | Sequence[Any]
_Input: TypeAlias = Tensor | _DLPack | ArrayLike
_Output: TypeAlias = Tensor | _DLPack
"""

ATTRIBUTE_HINTS = {"int": "int | type | np.dtype[Any]", "array": "_Input"}


def definition(schema: Schema, *, first: str, others: str, out: str, returns: str) -> str:
    """One signature, given the types of the first input, of the other inputs, of `out` and of the result."""
    options = {"out": out, "device": "Device | str", "opset": "int", "outputs": "int"}

    def annotate(item: Operand | Attribute | str) -> str:
        if isinstance(item, str):
            return f": {options[item]} | None"
        if isinstance(item, Attribute):
            return f": {ATTRIBUTE_HINTS.get(item.type, item.type)}" + " | None" * (not item.required)
        return f": {first if item is schema.inputs[0] else others}" + " | None" * item.optional

    return f"def {schema.name}({signature(schema, annotate)}) -> {returns}:"


def stub(schema: Schema) -> str:
    doc = docstring(schema).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\n    ")
    out = "_Output | Sequence[_Output | None]"
    general = definition(schema, first="_Input", others="_Input", out=out, returns="Any")
    # With several outputs, or optional ones, the attributes decide whether the result is a tuple.
    if len(schema.outputs) > 1 or schema.outputs[0].variadic:
        return f'{general}\n    """{doc}\n    """\n'
    forms = [definition(schema, first="_Host", others="_Host", out="NDArray[Any]", returns="NDArray[Any]"), general]
    if schema.inputs and not schema.inputs[0].optional:
        forms.insert(1, definition(schema, first="Tensor", others="_Input", out="Tensor", returns="Tensor"))
    bodies = [f'\n    """{doc}\n    """\n', *[" ...\n"] * (len(forms) - 1)]
    return "".join(f"@overload\n{form}{body}" for form, body in zip(forms, bodies, strict=True))


def stubs(names: Iterable[str]) -> str:
    return "\n".join([HEADER, *(stub(schema_of(name)) for name in names)])


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(stubs(dir(ops)), encoding="utf-8")
