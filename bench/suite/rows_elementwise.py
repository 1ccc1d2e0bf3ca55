"""Arithmetic with each kind of broadcast, functions, selection, casts and quantisation."""

from __future__ import annotations

from collections.abc import Iterator

from .work import Random, Row, Sizes

SMALL, CACHED, LARGE = 23, 1 << 16, 1 << 24


def arithmetic(sizes: Sizes) -> Iterator[Row]:
    for dtype, count in (("float32", SMALL), ("float32", CACHED), ("float32", LARGE), ("float16", LARGE)):
        yield Row("Add", [Random(sizes(count), dtype)] * 2, torch=lambda torch, a, b: a + b)
    shape = sizes(1 << 20)
    yield Row("Mul", [Random(shape, "int32", -99, 99)] * 2, torch=lambda torch, a, b: a * b)
    yield Row("Pow", [Random(shape, low=0), Random(shape)], torch=lambda torch, a, b: a**b)
    rows, columns = sizes(4096, 1024)
    x = Random((rows, columns))
    yield Row("Add", [x, Random((columns,))], note="a row", torch=lambda torch, a, b: a + b)
    yield Row("Div", [x, Random((rows, 1), low=1)], note="a column", torch=lambda torch, a, b: a / b)
    shape = sizes(32, 512, 14, 14)
    yield Row("Mul", [Random(shape), Random((shape[1], 1, 1))], note="channels", torch=lambda torch, a, b: a * b)


def functions(sizes: Sizes) -> Iterator[Row]:
    x = Random(sizes(CACHED))
    yield Row("Exp", [x], torch=lambda torch, x: torch.exp(x))
    yield Row("Tanh", [x], torch=lambda torch, x: torch.tanh(x))
    yield Row("Erf", [x], torch=lambda torch, x: torch.erf(x))
    yield Row("Sin", [x], torch=lambda torch, x: torch.sin(x))
    for dtype, count in (("float32", CACHED), ("float32", LARGE), ("float16", LARGE)):
        yield Row("Gelu", [Random(sizes(count), dtype)], torch=lambda torch, x: torch.nn.functional.gelu(x))


def selection(sizes: Sizes) -> Iterator[Row]:
    shape = sizes(1 << 20)
    x = Random(shape)
    yield Row("Relu", [Random(sizes(CACHED))], torch=lambda torch, x: torch.relu(x))
    yield Row("Clip", [x, Random((), high=-1), Random((), low=1)], torch=lambda torch, *given: torch.clamp(*given))
    yield Row("Less", [x, x], torch=lambda torch, a, b: a < b)
    yield Row("Where", [Random(shape, "bool"), x, x], torch=lambda torch, *given: torch.where(*given))


def conversion(sizes: Sizes) -> Iterator[Row]:
    yield Row("Cast", [Random(sizes(LARGE))], {"to": 10}, "to float16", torch=lambda torch, x: x.half())
    shape, scale = sizes(1 << 20), Random((), low=0.02, high=0.05)
    yield Row("QuantizeLinear", [Random(shape), scale, Random((), "uint8", 100, 150)])
    yield Row("DequantizeLinear", [Random(shape, "int8", -100, 100), scale])


FAMILIES = {"elementwise": [arithmetic, functions, selection, conversion]}
