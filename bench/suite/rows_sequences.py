"""Recurrent networks, linear attention and Fourier transforms."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .rows_products import activations, weights
from .work import Array, Random, Row, Sizes


def recurrent(sizes: Sizes) -> Iterator[Row]:
    for op, gates, directions, written in (
        ("LSTM", 4, 1, (128, 1, 256, 256)),
        ("LSTM", 4, 2, (64, 32, 256, 256)),
        ("GRU", 3, 1, (100, 16, 128, 512)),
        ("RNN", 1, 1, (200, 8, 64, 128)),
    ):
        steps, batch, features, hidden = sizes(*written)
        inputs = [activations((steps, batch, features))]
        inputs += [weights((directions, gates * hidden, depth), 4 * depth) for depth in (features, hidden)]
        inputs.append(weights((directions, 2 * gates * hidden), hidden))
        attributes = {"hidden_size": hidden, "direction": ("forward", "bidirectional")[directions - 1]}
        attributes |= {"linear_before_reset": 1} if op == "GRU" else {}
        yield Row(op, inputs, attributes, f"hidden={directions}x{hidden}", opset=21, outputs=2)


def linear_attention(sizes: Sizes) -> Iterator[Row]:
    """ONNX Runtime lacks these operators of opset 27, so the rows are small enough for the reference to check."""
    depth = 128
    for heads, tokens in ((16, 1), (4, *sizes(256))):
        query = activations((1, tokens, heads * depth))
        key = Random(query.shape, low=-0.1, high=0.1)
        gates = [Random((1, tokens, heads), low=low, high=low + 1) for low in (-1, 0)]
        inputs = [query, key, query, activations((1, heads, depth, depth)), *gates]
        yield Row("LinearAttention", inputs, {"q_num_heads": heads, "kv_num_heads": heads}, opset=27, outputs=2)
    channels, length = sizes(2048, 256)
    inputs = [activations((1, channels, length)), weights((channels, 1, 4), 4), weights((channels,), 1)]
    inputs.append(activations((1, channels, 3)))
    yield Row("CausalConvWithState", inputs, {"activation": "silu"}, opset=27, outputs=2)


def spectrum(x: Array) -> list[Array]:
    z = np.fft.rfft(x[..., 0]) if x.shape[-1] == 1 else np.fft.fft(x[..., 0] + 1j * x[..., 1])
    return [np.stack([z.real, z.imag], axis=-1)]


def signal(sizes: Sizes) -> Iterator[Row]:
    for shape, parts in (((256, 1024), 2), ((1, 65536), 1), ((64, 1009), 2)):
        x = Random((*sizes(*shape), parts), low=-0.1, high=0.1)
        yield Row("DFT", [x], {"onesided": int(parts == 1)}, oracle=spectrum)
    for frame, step in ((400, 160), (512, 128)):
        samples = Random((1, *sizes(160000), 1), low=-0.1, high=0.1)
        yield Row("STFT", [samples, np.array(step), np.hanning(frame).astype(np.float32)], note=f"{frame}/{step}")


FAMILIES = {"recurrent": [recurrent, linear_attention], "signal": [signal]}
