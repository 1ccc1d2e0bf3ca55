"""One-node models, in backend-test folders and as work to explain."""

import json

import numpy as np
import onnx
import pytest
from driver import opkiln, summary
from onnx import helper, numpy_helper

X = np.float32([[1, 2], [3, 6]])
Y = np.float32([[1, 3], [3, 7]])


def write_test(folder, *expected, nodes=1, shape=X.shape):
    """BatchNormalization with its parameters as initializers, and a data set for each expected output."""
    parameters = {"scale": [2, 2], "bias": [1, 3], "mean": [1, 2], "var": [4, 4]}
    graph = helper.make_graph(
        [helper.make_node("BatchNormalization", ["x", *parameters], ["y"], epsilon=0.0)] * nodes,
        "graph",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, shape)],
        [numpy_helper.from_array(np.float32(values), name) for name, values in parameters.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 9)]), folder / "model.onnx")
    for index, y in enumerate(expected):
        data = folder / f"test_data_set_{index}"
        data.mkdir()
        onnx.save_tensor(numpy_helper.from_array(X), data / "input_0.pb")
        onnx.save_tensor(numpy_helper.from_array(y), data / "output_0.pb")
    return folder


def test_each_data_set_is_judged_by_onnxs_rule(tmp_path):
    done = opkiln("check", write_test(tmp_path, Y * 1.0009, Y * 1.0011), "--device", "cpu", code=1)
    assert summary(done) == "1 passed, 1 failed, 0 unsupported"
    assert "test_data_set_1" in done.stdout


def test_more_nodes_are_unsupported(tmp_path):
    done = opkiln("check", write_test(tmp_path, Y, nodes=2), "--device", "cpu", code=1)
    assert summary(done) == "0 passed, 0 failed, 1 unsupported"
    assert "2 nodes" in done.stdout


@pytest.mark.parametrize("file", ["model.onnx", "test_data_set_0/input_0.pb", "test_data_set_0/output_0.pb"])
def test_a_damaged_file_is_named(tmp_path, file):
    (write_test(tmp_path, Y) / file).write_text("not protobuf")
    assert f"{file}: this is not an ONNX" in opkiln("check", tmp_path, "--device", "cpu", code=1).stdout


def test_explain_takes_shapes_where_the_model_has_none(tmp_path):
    model = write_test(tmp_path, shape=["batch", 2]) / "model.onnx"
    assert "no fixed shape" in opkiln("explain", model, code=2).stderr
    (plan,) = json.loads(opkiln("explain", model, "--shape", "64x2", "--json").stdout)
    assert plan["outputs"] == [{"dtype": "float32", "shape": [64, 2]}]
    assert "-> float32[2, 2] on cpu" in opkiln("explain", write_test(tmp_path) / "model.onnx").stdout
