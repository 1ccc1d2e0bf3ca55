"""What is generated from the schemas: signatures, docstrings and type stubs."""

import ast
import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from opkiln import _core, _schema, _stubs, ops


@pytest.fixture
def onnx_names():
    """The ONNX operators that every supported onnx package knows, whether or not opkiln runs them."""
    onnx = pytest.importorskip("onnx")
    schemas = onnx.defs.get_all_schemas_with_history()
    return sorted({each.name for each in schemas if each.domain == "" and each.since_version <= 24})


def unlisted(name):
    schema = _schema.schema_of(name)
    return _core.make_function(name, f"{name}({_schema.signature(schema)})\n--\n\n")


def test_a_function_describes_itself():
    assert str(inspect.signature(ops.Shrink)) == (
        "(input, *, bias=0.0, lambd=0.5, out=None, device=None, opset=None, outputs=None)"
    )
    assert inspect.signature(ops.BatchNormalization).parameters["epsilon"].default == 1e-5
    assert "lambd : float\n" in ops.Shrink.__doc__
    assert "X : float32, float16, bfloat16, float64\n" in ops.Sigmoid.__doc__


def test_every_operator_is_a_function_that_pickles():
    assert "Sigmoid" in dir(ops)
    for name in dir(ops):
        function = getattr(ops, name)
        assert (function.__module__, function.__name__) == ("opkiln.ops", name)
        assert pickle.loads(pickle.dumps(function)) is function


def test_every_onnx_schema_gives_a_signature(onnx_names):
    signatures = {name: str(inspect.signature(unlisted(name))) for name in onnx_names}
    assert signatures["Clip"].startswith("(input, min=None, max=None, *, out=None")
    assert signatures["Concat"].startswith("(*inputs, axis, out=None")
    assert signatures["Einsum"].startswith("(*Inputs, equation, out=None")


def test_variadic_inputs_go_by_position():
    with pytest.raises(TypeError, match="inputs stands for any number of inputs"):
        unlisted("Concat")(inputs=[1.0], axis=0)
    with pytest.raises(TypeError, match="inputs must be an array"):
        unlisted("Concat")(*[1.0] * 40, "last", axis=0)


def test_stubs_type_check(onnx_names, tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "every.pyi").write_text(_stubs.stubs(onnx_names).replace("._core", "opkiln"), encoding="utf-8")
    (tmp_path / "user.py").write_text("""
from typing import Any, assert_type
import numpy as np
from numpy.typing import NDArray
import every, opkiln
x = np.ones(3, np.float32)
assert_type(opkiln.ops.Shrink([1.0], lambd=1.5), NDArray[Any])
assert_type(opkiln.ops.Sigmoid(opkiln.tensor(x, device="webgpu")), opkiln.Tensor)
opkiln.ops.Sigmoid(x).reshape(3, 1)
every.Clip(x, max=1.0)
every.Cast(x, to=np.float16)
opkiln.ops.Shrink(x, lambd="1.5")  # type: ignore[call-overload]
every.Concat(x, x)  # type: ignore[call-overload]
""")
    command = [sys.executable, "-m", "mypy", "--strict", "user.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_core_stub_lists_what_the_module_has():
    def compare(stub, runtime):
        defined = [node for node in stub.body if isinstance(node, ast.ClassDef | ast.FunctionDef)]
        assert {node.name for node in defined if node.name[0] != "_"} == {key for key in vars(runtime) if key[0] != "_"}
        for node in defined:
            if isinstance(node, ast.ClassDef):
                compare(node, getattr(runtime, node.name))

    compare(ast.parse(Path(_schema.__file__).with_name("_core.pyi").read_text(encoding="utf-8")), _core)
