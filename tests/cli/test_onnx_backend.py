"""ONNX's own one-node backend tests, for every operator that opkiln lists."""

import fnmatch
import functools
import json
from pathlib import Path

import onnx
import pytest
from driver import opkiln

NODE_TESTS = Path(onnx.__file__).parent / "backend/test/data/node"

# Patterns of test names, with the reason for each. A test that is listed must not pass.
LEFT_OUT = {
    "test_equal_string*": "strings are unsupported",
    "test_identity_opt": "optionals are unsupported",
    "test_identity_sequence": "sequences are unsupported",
    "test_training_dropout": "it pins NumPy's random numbers",
    "test_training_dropout_default*": "it pins NumPy's random numbers",
    "test_training_dropout_mask": "it pins NumPy's random numbers",
}


@functools.cache
def one_node_tests():
    """The folders by name, each with whether it needs float64."""
    operators = {row["name"] for row in json.loads(opkiln("ops", "--json").stdout)}
    tests = {}
    for folder in sorted(NODE_TESTS.iterdir()):
        graph = onnx.load(folder / "model.onnx").graph
        if len(graph.node) == 1 and graph.node[0].op_type in operators and not graph.node[0].domain:
            types = {value.type.tensor_type.elem_type for value in [*graph.input, *graph.output]}
            tests[folder.name] = onnx.TensorProto.DOUBLE in types
    return tests


def is_left_out(name):
    return any(fnmatch.fnmatch(name, pattern) for pattern in LEFT_OUT)


@pytest.mark.parametrize("device", ["cpu", "reference", "webgpu", "webgpu --baseline"])
def test_all_pass_but_those_left_out(device):
    tests = one_node_tests()
    expected = {name for name, doubles in tests.items() if is_left_out(name) or (doubles and "webgpu" in device)}
    done = opkiln("check", *(NODE_TESTS / name for name in tests), "--device", *device.split(), "--json", code=None)
    results = json.loads(done.stdout)["results"]
    missed = {result["case"]: result for result in results if result["status"] != "passed"}
    assert len(results) == len(tests)
    assert [result for name, result in missed.items() if name not in expected] == []
    assert {name for name in expected if is_left_out(name)} <= set(missed)
    assert all(result["status"] == "unsupported" for name, result in missed.items() if not is_left_out(name))


@pytest.mark.parametrize("pattern", LEFT_OUT)
def test_each_exemption_names_a_test(pattern):
    assert fnmatch.filter(one_node_tests(), pattern)


def test_the_other_operators_tests_are_unsupported_and_not_misread():
    others = [folder for folder in NODE_TESTS.iterdir() if folder.name not in one_node_tests()]
    report = json.loads(opkiln("check", *others, "--device", "cpu", "--allow-unsupported", "--json").stdout)
    assert report["unsupported"] == len(others)
