"""`opkiln op`, and through it the tensor files that NumPy and ONNX write."""

import json

import numpy as np
import onnx
import pytest
from driver import BFLOAT16, load, opkiln
from onnx import TensorProto, helper, numpy_helper

DTYPES = [BFLOAT16, *map(np.dtype, ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"])]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def convert(source, destination, *options, code=0):
    return opkiln("op", "Constant", "--attr", f"value={source}", "-o", destination, *options, code=code)


def assert_same_bits(got, expected):
    assert (got.dtype, got.shape, got.tobytes()) == (expected.dtype, expected.shape, expected.tobytes())


@pytest.mark.parametrize("device", ["cpu", "webgpu", "reference"])
def test_runs_an_operator(device):
    np.save("x.npy", np.float32([[-2, 1], [1.5, 4]]))
    done = opkiln("op", "Shrink", "--attr", "lambd=1.5", "x.npy", "-o", "y.npy", "--device", device)
    assert done.stdout == "y.npy: float32[2, 2]\n"
    assert_same_bits(load("y.npy"), np.float32([[-2, 0], [0, 4]]))


def test_writes_the_outputs_that_are_named():
    np.save("x.npy", np.float32([[1], [3]]))
    np.save("one.npy", np.float32([1]))
    call = "BatchNormalization x.npy one.npy one.npy one.npy one.npy --attr training_mode=1 --attr momentum=0.5"
    done = opkiln("op", *call.split(), "-o", "-", "-o", "mean.npy", "-o", "var.npy", "--json")
    assert [entry["file"] for entry in json.loads(done.stdout)] == ["mean.npy", "var.npy"]
    assert (load("mean.npy").tolist(), load("var.npy").tolist()) == ([1.5], [1])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_type_passes_between_numpy_and_onnx(dtype):
    array = np.arange(-3, 3).reshape(2, 3).astype(dtype)
    np.save("x.npy", array)
    convert("x.npy", "y.pb")
    assert_same_bits(numpy_helper.to_array(onnx.load_tensor("y.pb")), array)
    in_typed_field = helper.make_tensor("x", helper.np_dtype_to_tensor_dtype(dtype), array.shape, array.ravel())
    assert not in_typed_field.raw_data
    onnx.save_tensor(in_typed_field, "x.pb")
    convert("x.pb", "y.npy")
    assert_same_bits(load("y.npy"), array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">i8"])
def test_reads_every_layout_of_npy(version, order, dtype):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    convert("x.npy", "y.npy")
    assert_same_bits(load("y.npy"), array.astype(dtype[1:], order="C"))


@pytest.mark.parametrize("device", ["cpu", "webgpu"])
def test_constant_keeps_every_bit(device):
    # Negative zero, a subnormal, a NaN with a payload and a signalling NaN.
    array = np.uint32([0x80000000, 0x00000001, 0xFFC12345, 0x7F800001]).view(np.float32)
    np.save("x.npy", array)
    convert("x.npy", "y.npy", "--device", device)
    assert_same_bits(load("y.npy"), array)
    opkiln("op", "Constant", "--attr", "value_floats=[-0, 1e-45]", "-o", "y.npy", "--device", device)
    assert_same_bits(load("y.npy"), array[:2])


@pytest.mark.parametrize(
    ("fields", "code", "message"),
    [
        ({"data_type": TensorProto.FLOAT, "dims": [2**40], "raw_data": b"1234"}, 2, "but raw_data has 4"),
        ({"data_type": TensorProto.FLOAT, "dims": [2], "float_data": [1]}, 2, "needs 2 values, but float_data has 1"),
        ({"data_type": TensorProto.FLOAT, "float_data": [1], "raw_data": b"1234"}, 2, "2 fields"),
        ({"data_type": TensorProto.INT8, "int32_data": [128]}, 2, "int32_data[0] is 128"),
        ({"data_type": TensorProto.UINT32, "uint64_data": [2**32]}, 2, "uint64_data[0]"),
        ({"data_type": TensorProto.STRING, "string_data": [b"a"]}, 1, "STRING is unsupported"),
        ({"data_type": TensorProto.FLOAT, "data_location": TensorProto.EXTERNAL}, 1, "external"),
    ],
)
def test_refuses_a_bad_tensor_proto(fields, code, message):
    onnx.save_tensor(TensorProto(**fields), "x.pb")
    assert message in convert("x.pb", "y.npy", code=code).stderr


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("Shrink absent.npy -o y.npy", "absent.npy: cannot be read"),
        ("Shrink x.npy x.npy -o y.npy", "Shrink"),
        ("Shrink x.npy -o y.npy -o z.npy", "Shrink"),
        ("Shrink x.npy -o y.npy -o ./y.npy", "two outputs"),
        ("Shrink x.npy -o y.txt", "must end in .npy or .pb"),
        ("Shrink x.npy -o absent/y.npy", "cannot be written"),
        ("Shrink x.npy -o y.npy --attr lambd", "NAME=VALUE"),
        ("Shrink x.npy -o y.npy --attr lambd=1,5", '"1,5" is not a number'),
        ("Shrink x.npy -o y.npy --attr bias=1 --attr bias=2", "more than once"),
        ("Shrink x.npy -o y.npy --attr alpha=1", "[bias, lambd]"),
        ("GlobalLpPool x.npy -o y.npy --attr p=2.5", "not an integer"),
        ("Shrink x.npy", "--output"),
    ],
)
def test_a_bad_call_leaves_the_output_as_it_was(tmp_path, call, message):
    np.save("x.npy", np.float32([1]))
    (tmp_path / "y.npy").write_text("earlier")
    assert message in opkiln("op", *call.split(), code=2).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["x.npy", "y.npy"]
    assert (tmp_path / "y.npy").read_text() == "earlier"
