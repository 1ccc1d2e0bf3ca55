"""The newest ONNX schema of an operator, as a Python signature and docstring."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from . import _core

# In the order of Schema::AttributeType. The last stands for graphs and the like, which no call can pass.
ATTRIBUTE_TYPES = ("int", "float", "str", "Sequence[int]", "Sequence[float]", "Sequence[str]", "array", "")

OPTIONS = {
    "out": "An array or Tensor to write the output to, or a tuple with one for each output.",
    "device": "A Device or a kind's name. By default that of the Tensors among the arguments, or else the CPU.",
    "opset": "The opset whose version of the operator to run. By default the newest, which this page describes.",
    "outputs": "How many leading outputs to compute. By default all that the attributes call for.",
}


class Operand(NamedTuple):
    name: str
    doc: str
    dtypes: list[str]
    optional: bool
    variadic: bool


class Attribute(NamedTuple):
    name: str
    doc: str
    type: str
    required: bool
    default: object


class Schema(NamedTuple):
    name: str
    doc: str
    versions: list[int]
    inputs: list[Operand]
    outputs: list[Operand]
    attributes: list[Attribute]


def _shortest(default: object) -> object:
    """ONNX stores float32, so that its 1e-05 arrives as 9.999999747378752e-06."""
    return float(str(np.float32(default))) if isinstance(default, float) else default


def schema_of(name: str) -> Schema:
    doc, versions, inputs, outputs, rules = _core.describe_schema(name)
    attributes = [
        Attribute(key, text, ATTRIBUTE_TYPES[kind], required, _shortest(default))
        for key, text, kind, required, default in rules
        if ATTRIBUTE_TYPES[kind]
    ]
    return Schema(name, doc, versions, [*map(Operand._make, inputs)], [*map(Operand._make, outputs)], attributes)


def signature(schema: Schema, annotate: Callable[[Operand | Attribute | str], str] = lambda _: "") -> str:
    """The text between the parentheses. `annotate` gives what follows the name of an input, attribute or option."""
    parts = []
    for index, operand in enumerate(schema.inputs):
        # Python allows no default before a parameter that lacks one.
        has_default = all(later.optional for later in schema.inputs[index:])
        parts.append("*" * operand.variadic + operand.name + annotate(operand) + "=None" * has_default)
    if not (schema.inputs and schema.inputs[-1].variadic):
        parts.append("*")
    parts += [rule.name + annotate(rule) + f"={rule.default!r}" * (not rule.required) for rule in schema.attributes]
    parts += [f"{option}{annotate(option)}=None" for option in OPTIONS]
    return ", ".join(parts)


def _entry(name: str, kind: str, doc: str) -> str:
    return f"{name} : {kind}\n    {' '.join(doc.split())}" if kind else f"{name}\n    {doc}"


def _operand_entry(operand: Operand) -> str:
    kind = ", ".join(operand.dtypes) + "; optional" * operand.optional
    return _entry("*" * operand.variadic + operand.name, kind, operand.doc)


def docstring(schema: Schema) -> str:
    return "\n".join(
        [
            f"ONNX's {schema.name}, with versions in opsets {', '.join(map(str, schema.versions))}.\n",
            schema.doc.strip(),
            "\nParameters\n----------",
            *map(_operand_entry, schema.inputs),
            *(_entry(rule.name, rule.type, rule.doc) for rule in schema.attributes),
            *(_entry(option, "", doc) for option, doc in OPTIONS.items()),
            "\nReturns\n-------",
            *map(_operand_entry, schema.outputs),
        ]
    )
