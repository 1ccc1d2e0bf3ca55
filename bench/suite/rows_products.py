"""Matrix products, convolutions, pools and attention, with the shapes of ResNet, MobileNet, BERT and a decoder."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .work import Array, Random, Row, Sizes


def activations(shape: tuple[int, ...], dtype: str = "float32") -> Random:
    return Random(shape, dtype, 0, 256) if dtype == "uint8" else Random(shape, dtype, -1, 1)


def weights(shape: tuple[int, ...], depth: int, dtype: str = "float32") -> Random:
    """Sums of `depth` products stay near 1. Bytes have 7 bits, which ONNX Runtime needs to be exact on AVX2."""
    bound = 64 if dtype == "int8" else 2 / math.sqrt(depth)
    return Random(shape, dtype, -bound, bound, constant=True)


def quantized(x: Random, w: Random, depth: int) -> list[Random | Array]:
    """The inputs of a QLinear operator, with scales that spread the results over a byte."""
    scales = [np.array(scale, np.float32) for scale in (0.02, 0.01, 0.02 * math.sqrt(depth))]
    middle = np.array(128, np.uint8)
    return [x, scales[0], middle, w, scales[1], np.array(0, np.int8), scales[2], middle]


def by(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def matmul(torch: Any, a: Any, b: Any) -> Any:
    return torch.matmul(a, b)


def products(sizes: Sizes) -> Iterator[Row]:
    for dtype, written in (
        ("float32", (1024, 1024, 1024)),
        ("float32", (4096, 4096, 4096)),
        ("float32", (333, 777, 555)),
        ("float32", (16, 65536, 16)),
        ("float16", (2048, 2048, 2048)),
    ):
        m, k, n = sizes(*written)
        yield Row("MatMul", [activations((m, k), dtype), activations((k, n), dtype)], note=f"N={n}", torch=matmul)
    for written_batch in ((12, 128, 64, 128), (4096, 16, 16, 16)):
        batch, m, k, n = sizes(*written_batch)
        yield Row("MatMul", [activations((batch, m, k)), activations((batch, k, n))], note=f"N={n}", torch=matmul)
    for dtype, written in (
        ("float32", (1, 4096, 4096)),
        ("float16", (1, 4096, 11008)),
        ("float32", (8, 4096, 4096)),
        ("float32", (128, 768, 3072)),
        ("float32", (4096, 384, 1536)),
    ):
        m, k, n = sizes(*written)
        inputs = [activations((m, k), dtype), weights((k, n), k, dtype)]
        yield Row("MatMul", inputs, note=f"weights N={n}", torch=matmul)
    k, n = sizes(2048, 1000)
    yield Row(
        "Gemm",
        [activations((1, k)), weights((n, k), k), weights((n,), 1)],
        {"transB": 1},
        f"transB weights N={n}",
        torch=lambda torch, x, w, bias: torch.nn.functional.linear(x, w, bias),
    )
    m, k, n = sizes(128, 768, 3072)
    x, w = activations((m, k), "uint8"), weights((k, n), k, "int8")
    yield Row("MatMulInteger", [x, w, np.array(128, np.uint8)], note=f"weights N={n}")
    yield Row("QLinearMatMul", quantized(x, w, k), note=f"weights N={n}", opset=21)


def functional(name: str, options: dict[str, Any], torch: Any, *tensors: Any) -> Any:
    return getattr(torch.nn.functional, name)(*tensors, **options)


def convolution(op: str, x: Random, filters: int, kernel: int, stride: int = 1, depthwise: bool = False) -> Row:
    rank, groups = len(x.shape) - 2, x.shape[1] if depthwise else 1
    channels, pad = x.shape[1] // groups, (kernel - 1) // 2
    depth = channels * kernel**rank
    leading = (channels, filters) if op == "ConvTranspose" else (x.shape[1] if depthwise else filters, channels)
    shape = leading + (kernel,) * rank
    attributes = {"strides": [stride] * rank, "pads": [pad] * 2 * rank, "group": groups}
    note = f"{by(shape[2:])}{f'/{stride}' * (stride > 1)} {'depthwise' if depthwise else f'to {filters}'}"
    if op == "QLinearConv":
        return Row(op, quantized(x, weights(shape, depth, "int8"), depth), attributes, note)
    name = f"{'conv_transpose' if op == 'ConvTranspose' else 'conv'}{rank}d"
    inputs = [x, weights(shape, depth, x.dtype), weights((shape[0] if op == "Conv" else filters,), 1, x.dtype)]
    in_torch = partial(functional, name, {"stride": stride, "padding": pad, "groups": groups})
    return Row(op, inputs, attributes, note, opset=21, torch=in_torch)


def convolutions(sizes: Sizes) -> Iterator[Row]:
    for op, dtype, shape, filters, kernel, stride in (
        ("Conv", "float32", (1, 3, 224, 224), 64, 7, 2),
        ("Conv", "float32", (8, 64, 56, 56), 64, 3, 1),
        ("Conv", "float32", (1, 128, 28, 28), 128, 3, 1),
        ("Conv", "float32", (16, 256, 14, 14), 256, 3, 1),
        ("Conv", "float32", (1, 512, 7, 7), 512, 3, 1),
        ("Conv", "float32", (8, 128, 56, 56), 128, 3, 2),
        ("Conv", "float32", (8, 256, 56, 56), 64, 1, 1),
        ("Conv", "float32", (1, 1024, 14, 14), 256, 1, 1),
        ("Conv", "float32", (3, 37, 45, 61), 53, 5, 1),
        ("Conv", "float32", (1, 80, 3000), 384, 3, 1),
        ("Conv", "float32", (1, 32, 16, 28, 28), 32, 3, 1),
        ("Conv", "float16", (8, 128, 28, 28), 128, 3, 1),
        ("QLinearConv", "uint8", (1, 64, 56, 56), 64, 3, 1),
        ("ConvTranspose", "float32", (4, 128, 32, 32), 64, 4, 2),
    ):
        yield convolution(op, activations(sizes(*shape), dtype), filters, kernel, stride)
    for shape, kernel, stride in (((1, 144, 56, 56), 3, 1), ((8, 96, 112, 112), 3, 2), ((8, 384, 14, 14), 7, 1)):
        yield convolution("Conv", activations(sizes(*shape)), 0, kernel, stride, depthwise=True)


def pools(sizes: Sizes) -> Iterator[Row]:
    for op, dtype, shape, kernel, stride, pad in (
        ("MaxPool", "float32", (1, 64, 112, 112), 3, 2, 1),
        ("MaxPool", "float32", (32, 64, 112, 112), 3, 2, 1),
        ("MaxPool", "float32", (8, 128, 112, 112), 2, 2, 0),
        ("MaxPool", "float32", (1, 256, 20, 20), 5, 1, 2),
        ("MaxPool", "float16", (16, 64, 111, 111), 3, 2, 0),
        ("AveragePool", "float32", (8, 128, 56, 56), 2, 2, 0),
        ("AveragePool", "float32", (8, 288, 35, 35), 3, 1, 1),
        ("AveragePool", "float32", (32, 2048, 7, 7), 7, 1, 0),
    ):
        written = sizes(*shape)
        written = (*written[:2], *(max(size, kernel) for size in written[2:]))
        attributes = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [pad] * 4}
        options = {"kernel_size": kernel, "stride": stride, "padding": pad}
        in_torch = (
            partial(functional, "max_pool2d", options)
            if op == "MaxPool"
            else partial(functional, "avg_pool2d", {**options, "count_include_pad": False})
        )
        yield Row(op, [Random(written, dtype)], attributes, f"{kernel}x{kernel}/{stride}", opset=21, torch=in_torch)


def attention(sizes: Sizes) -> Iterator[Row]:
    for dtype, batch, heads, key_heads, written, depth, causal in (
        ("float32", 1, 12, 12, (128, 128), 64, False),
        ("float32", 1, 8, 8, (1024, 1024), 64, True),
        ("float32", 1, 32, 8, (512, 512), 128, True),
        ("float16", 1, 16, 16, (1024, 1024), 64, False),
        ("float32", 3, 5, 5, (197, 77), 40, False),
        ("float32", 1, 32, 8, (1, 4096), 128, False),
    ):
        queries, keys = sizes(*written)
        shapes = [(batch, heads, queries, depth), *[(batch, key_heads, keys, depth)] * 2]
        yield Row(
            "Attention",
            [activations(shape, dtype) for shape in shapes],
            {"is_causal": int(causal)},
            f"{'causal ' * causal}keys={key_heads}x{keys}",
            torch=partial(
                functional, "scaled_dot_product_attention", {"is_causal": causal, "enable_gqa": heads != key_heads}
            ),
        )
    batch, tokens = sizes(32, 128)
    inputs = [*[activations((batch, tokens, 384))] * 3, Random((batch, 1, tokens, tokens), "bool", -1, 9)]
    yield Row("Attention", inputs, {"q_num_heads": 12, "kv_num_heads": 12}, "masked heads=12")
    (past,) = sizes(1023)
    step, cache = [activations((1, heads, 1, 128)) for heads in (32, 8, 8)], activations((1, 8, past, 128))
    yield Row("Attention", [*step, None, cache, cache], note=f"past=8x{past}", outputs=3)


FAMILIES = {"matmul": [products], "convolution": [convolutions], "pooling": [pools], "attention": [attention]}
