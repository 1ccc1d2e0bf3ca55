"""The 8-, 4- and 2-bit types, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest

import opkiln
from opkiln import ops

SIGNED_FLOATS = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float4_e2m1fn"]
COMPACT = [*SIGNED_FLOATS, "float8_e8m0fnu", "int4", "uint4", "int2", "uint2"]
EXPONENT = ml_dtypes.float8_e8m0fnu


def every_value(name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    bits = (ml_dtypes.finfo if "float" in name else ml_dtypes.iinfo)(dtype).bits
    return np.arange(1 << bits, dtype=np.uint8).view(dtype)


def assert_same(got, expected):
    assert got.dtype == expected.dtype
    got, expected = got.astype(np.float32), expected.astype(np.float32)
    np.testing.assert_array_equal(got, expected)
    np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(expected[got == 0]))


@pytest.mark.parametrize("name", COMPACT)
def test_every_code_decodes_and_comes_back(name, device):
    # An odd count, so that the last byte is partly filled.
    x = np.resize(every_value(name), (7, 37))
    wide = ops.Cast(x, to=np.float32, device=device)
    assert_same(wide, x.astype(np.float32))
    assert_same(ops.Cast(wide, to=x.dtype, saturate=0, device=device), x)


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("name", SIGNED_FLOATS)
def test_every_float16_rounds_to_nearest_even(name, saturate, device):
    dtype = every_value(name).dtype
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    if name == "float4_e2m1fn":
        x = x[~np.isnan(x)]
    limit = float(ml_dtypes.finfo(dtype).max) if saturate else np.inf
    with np.errstate(all="ignore"):
        expected = np.clip(x.astype(np.float32), -limit, limit).astype(dtype)
    assert_same(ops.Cast(x, to=dtype, saturate=saturate, device=device), expected)


def test_infinity_saturates_in_an_fnuz_format_from_opset_24(device):
    x, dtype = np.float32([np.inf, 1e9]), ml_dtypes.float8_e4m3fnuz
    assert_same(ops.Cast(x, to=dtype, opset=23, device=device), np.array([np.nan, 240], dtype))
    assert_same(ops.Cast(x, to=dtype, opset=24, device=device), np.array([240, 240], dtype))


@pytest.mark.parametrize(
    ("mode", "saturate", "codes"),
    [
        ("up", 1, [127, 128, 128, 0, 0, 254, 254, 255]),
        ("down", 1, [127, 127, 127, 0, 0, 254, 254, 255]),
        ("nearest", 0, [127, 127, 128, 255, 255, 255, 255, 255]),
    ],
)
def test_exponents_round_as_asked(mode, saturate, codes, device):
    x = np.float32([1, 1.25, 1.5, 0, 1e-42, 3e38, np.inf, np.nan])
    y = ops.Cast(x, to=EXPONENT, round_mode=mode, saturate=saturate, device=device)
    assert y.view(np.uint8).tolist() == codes


def test_exponents_serve_as_scales(device):
    x, scale = np.array([[1, -6, 0.5, 3]], ml_dtypes.float4_e2m1fn), np.array([[4, 0.25]], EXPONENT)
    y = ops.DequantizeLinear(x, scale, block_size=2, device=device)
    assert y.tolist() == [[4, -24, 0.125, 0.75]]
    assert_same(ops.QuantizeLinear(y, scale, block_size=2, output_dtype=x.dtype, device=device), x)


def test_packed_arrays_may_be_strided_resident_constant_or_written_to(device):
    x = np.resize(every_value("int4"), (301, 303)).T
    assert_same(opkiln.tensor(x, device=device).numpy(), x)
    assert_same(ops.Constant(value=x, device=device), x)
    bits = ops.BitCast(opkiln.tensor(x, device=device), to=ml_dtypes.uint4)
    assert_same(bits.numpy(), (x.astype(np.int8) & 15).astype(ml_dtypes.uint4))
    out = np.zeros_like(x)
    ops.Cast(x.astype(np.int8), to=x.dtype, out=out, device=device)
    assert_same(out, x)


def test_other_operators_refuse_them():
    with pytest.raises(opkiln.UnsupportedError, match="int4 is unsupported here"):
        ops.Transpose(every_value("int4"))
