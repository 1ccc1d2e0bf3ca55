"""A function for each ONNX operator that opkiln runs: inputs by position or keyword, attributes by keyword."""

from collections.abc import Callable as _Callable
from typing import Any as _Any

from . import _core, _schema

__all__ = _core.operator_names()


# Functions are made on first use, because reading ONNX's schemas takes longer than the rest of the import.
def __getattr__(name: str) -> _Callable[..., _Any]:
    if name not in __all__:
        raise AttributeError(f"opkiln has no operator named {name!r}; dir(opkiln.ops) lists those that it has")
    schema = _schema.schema_of(name)
    function = _core.make_function(name, f"{name}({_schema.signature(schema)})\n--\n\n{_schema.docstring(schema)}")
    made: _Callable[..., _Any] = globals().setdefault(name, function)
    return made


def __dir__() -> list[str]:
    return __all__
