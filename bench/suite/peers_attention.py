"""ONNX Runtime's WebGPU provider has no ai.onnx Attention, so those rows are timed with its own MultiHeadAttention."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .peers import Peer
from .work import Array, Random, Row


def heads_last(x: Array) -> Array:
    return np.ascontiguousarray(x.transpose(0, 2, 1, 3)).reshape(x.shape[0], x.shape[2], -1)


def equivalents(row: Row, arrays: Sequence[Any], outputs: Sequence[Array], threads: int) -> Iterator[Peer]:
    """Each layout that it takes. Changing layouts, repeating heads and extending a cache are left out of its time."""

    def peer(inputs: Sequence[Array | None], y: Array, **attributes: int) -> Peer:
        kinds = [None if array is None else Random(array.shape, str(array.dtype)) for array in inputs]
        return Peer(Row("com.microsoft.MultiHeadAttention", kinds, attributes, opset=21), inputs, [y], threads)

    q, y = arrays[0], outputs[0]
    k, v = outputs[1:3] if len(outputs) > 1 else arrays[1:3]
    if q.ndim == 3:
        bias = np.where(arrays[3], 0, -1e30).astype(q.dtype)
        yield peer([q, k, v, None, None, bias], y, num_heads=row.attributes["q_num_heads"])
        return
    batch, heads, queries, depth = q.shape
    if queries == 1:
        # Heads that share their keys become the queries of one head.
        q, y = (x.reshape(batch, k.shape[1], -1, depth) for x in (q, y))
    else:
        k, v = (np.repeat(x, heads // k.shape[1], axis=1) for x in (k, v))
    attributes = {"num_heads": q.shape[1], "unidirectional": row.attributes.get("is_causal", 0)}
    yield peer([heads_last(q), k, v], heads_last(y), **attributes)
    yield peer([heads_last(q), heads_last(k), heads_last(v)], heads_last(y), **attributes)
