"""Matrix products and attention.

A sum of n terms of magnitude up to 1 is off by at most n / 2 units of its largest partial sum, and partial sums of
terms with random signs stay within a few times sqrt(n). Their rounding errors add up likewise, which leaves about n
units of 1: that is what these calls allow.
"""

import string

import numpy as np
from drawing import Call, draws, is_float


def ragged(draw, highest=70):
    return draw.integer(1, draw.choice(3, 20, highest))


def factor(draw, shape, dtype):
    return draw.array(shape, dtype, -1, 1) if is_float(dtype) else draw.array(shape, dtype, -100, 100)


def matmul_shapes(draw):
    batch = draw.shape(0, 2, limit=6)
    m, k, n = ragged(draw), draw.choice(*[ragged(draw, 300)] * 11, 0), ragged(draw)
    a, b = (*draw.broadcastable(batch), m, k), (*draw.broadcastable(batch), k, n)
    return draw.choice((a, b), (a, b), (a, b), ((k,), b), (a, (k,)), ((k,), (k,)))


def widened(array):
    return array.astype(np.float64) if is_float(array.dtype) else array


@draws("MatMul")
def matmul(draw):
    dtype = draw.dtype()
    a, b = (factor(draw, shape, dtype) for shape in matmul_shapes(draw))
    return Call([a, b], absolute_ulps=a.shape[-1], oracle=lambda: [widened(a) @ widened(b)])


@draws("Gemm")
def gemm(draw):
    dtype, (m, k, n) = draw.dtype(), (ragged(draw), ragged(draw, 300), ragged(draw))
    scales = (1.0, 0.5, -1.5) if is_float(dtype) else (1.0, 1.0, 2.0)
    attributes = {"transA": draw.flag(), "transB": draw.flag()}
    attributes |= {"alpha": draw.choice(*scales), "beta": draw.choice(*scales, 0.0)}
    shapes = [(k, m) if attributes["transA"] else (m, k), (n, k) if attributes["transB"] else (k, n)]
    if draw.opset < 11 or draw.flag():
        shapes.append(draw.broadcastable((m, n)))
    return Call([factor(draw, shape, dtype) for shape in shapes], attributes, absolute_ulps=2 * k + 2)


def quantized_matrices(draw):
    """Each side with a zero point: one number, or one for each row of the first and each column of the second."""
    sides = []
    for side, shape in enumerate(matmul_shapes(draw)):
        dtype = draw.choice(np.int8, np.uint8)
        lines = (*shape[:-1], 1) if side == 0 else (*shape[:-2], 1, shape[-1])
        zero = draw.choice((), (1,), lines) if len(shape) > 1 else ()
        sides.append((draw.array(shape, dtype, -128, 255), draw.array(zero, dtype, -128, 255)))
    return sides


def as_list(parameter):
    """ONNX writes a matrix's row or column of parameters with one axis."""
    return parameter.ravel() if parameter.ndim == 2 else parameter


@draws("MatMulInteger")
def matmul_integer(draw):
    (a, a_zero), (b, b_zero) = quantized_matrices(draw)
    zeros = [draw.choice(a_zero, a_zero, None), draw.choice(b_zero, b_zero, None)]
    centred = [x.astype(np.int32) - (0 if zero is None else zero) for x, zero in zip((a, b), zeros, strict=True)]
    given = [None if zero is None else as_list(zero) for zero in zeros]
    return Call([a, b, *given], oracle=lambda: [centred[0] @ centred[1]])


def powers_of_two(draw, shape, dtype=np.float32):
    """As scales they leave nothing to round but the result, so that it is the same everywhere."""
    return np.asarray(2.0 ** draw.array(shape, np.int64, -6, -4)).astype(dtype)


def requantized(real, scale, zero):
    limits = np.iinfo(zero.dtype)
    return np.clip(np.rint(real / widened(scale)) + zero, limits.min, limits.max).astype(zero.dtype)


@draws("QLinearMatMul")
def qlinear_matmul(draw):
    dtype, inputs, reals = draw.dtype(1), [], []
    for x, zero in quantized_matrices(draw):
        scale = powers_of_two(draw, zero.shape, dtype)
        inputs += [x, as_list(scale), as_list(zero)]
        reals.append((x.astype(np.float64) - zero) * widened(scale))
    scale, zero = np.array(draw.choice(0.5, 2), dtype), draw.array((), draw.choice(np.int8, np.uint8), -9, 130)
    return Call([*inputs, scale, zero], oracle=lambda: [requantized(reals[0] @ reals[1], scale, zero)])


@draws("Einsum")
def einsum(draw):
    dtype = draw.dtype()
    letters = [str(letter) for letter in draw.random.choice(list(string.ascii_letters), 5, replace=False)]
    sizes = {letter: draw.integer(1, draw.choice(3, 7)) for letter in letters}
    batch = draw.shape(0, 2, limit=4) if draw.flag() else None
    terms, inputs = [], []
    for _ in range(draw.integer(1, 4)):
        labels = [draw.choice(*letters) for _ in range(draw.integer(0, 3))]
        shape = [sizes[label] for label in labels]
        if batch is not None:
            at = draw.integer(0, len(labels))
            labels.insert(at, "...")
            shape[at:at] = draw.broadcastable(batch)
        terms.append("".join(labels))
        inputs.append(factor(draw, shape, dtype))
    equation = ",".join(terms)
    used = [letter for letter in letters if letter in equation]
    if draw.integer(0, 3):
        equation += " -> " + "".join(
            draw.random.permutation(used[: draw.integer(0, 3)] + ["..."] * (batch is not None))
        )
    # Each term is a product of up to four factors.
    count = 4 * int(np.prod([sizes[letter] for letter in used]))
    return Call(
        inputs, {"equation": equation}, absolute_ulps=count, oracle=lambda: [np.einsum(equation, *map(widened, inputs))]
    )


def packed(x):
    return x.transpose(0, 2, 1, 3).reshape(len(x), x.shape[2], -1)


def attention_mask(draw, scores, dtype):
    """The first key stays visible, since the peers give NaN for a query that sees none. They broadcast few axes."""
    keys = draw.choice(scores[3], scores[3], draw.integer(2, max(scores[3], 2))) if draw.opset >= 24 else scores[3]
    shape = (*draw.broadcastable(scores[:2]), scores[2], min(keys, scores[3]))
    visible = draw.array(shape, bool) | (np.arange(shape[-1]) == 0)
    return visible if draw.flag() else np.where(visible, draw.array(shape, np.float32), -np.inf).astype(dtype)


@draws("Attention")
def attention(draw):
    dtype, batch, key_heads = draw.dtype(), draw.integer(1, 2), draw.integer(1, 3)
    heads, depth, value_depth = key_heads * draw.choice(1, 1, 2, 3), ragged(draw), ragged(draw)
    queries, keys, past = draw.choice(1, ragged(draw), ragged(draw)), ragged(draw, 150), draw.choice(0, ragged(draw))
    shapes = [(heads, queries, depth), (key_heads, keys, depth), (key_heads, keys, value_depth)]
    inputs = [factor(draw, (batch, *shape), dtype) for shape in shapes]
    attributes = {"is_causal": draw.flag(), "softcap": draw.choice(0.0, 0.0, 1.5)}
    attributes |= {"scale": 0.25} if draw.flag() else {}
    if draw.flag():
        inputs = list(map(packed, inputs))
        attributes |= {"q_num_heads": heads, "kv_num_heads": key_heads}
    mask = attention_mask(draw, (batch, heads, queries, past + keys), dtype) if draw.flag() else None
    if mask is not None and mask.dtype == bool and attributes["is_causal"]:
        # ONNX's evaluator makes NaN of the two together.
        mask = np.where(mask, 0, -np.inf).astype(dtype)
    inputs += [
        mask,
        *(factor(draw, (batch, key_heads, past, n), dtype) if past else None for n in (depth, value_depth)),
    ]
    outputs = draw.choice(3, 4) if past else draw.choice(1, 1, 4)
    # With both, ONNX Runtime moves the diagonal to the last key, which the specification does not.
    if draw.opset >= 24 and not past and not attributes["is_causal"] and draw.flag():
        inputs.append(draw.array((batch,), np.int64, 1, keys))
    if outputs == 4:
        # It also caps the scores that mode 0 is to give as they are.
        attributes["qk_matmul_output_mode"] = draw.integer(1 if attributes["softcap"] else 0, 3)
    # A score's error is a relative error of its weight, and the weights add up to 1.
    return Call(inputs, attributes, outputs, absolute_ulps=depth + 16)


@draws("LinearAttention")
def linear_attention(draw):
    dtype, batch, key_heads = draw.dtype(), draw.integer(1, 2), draw.integer(1, 2)
    heads, tokens = key_heads * draw.integer(1, 2), draw.choice(1, ragged(draw), draw.integer(33, 100))
    depth, value_depth = ragged(draw, 24), ragged(draw, 24)
    rule = draw.choice("linear", "gated", "delta", "gated_delta")
    key = draw.array((batch, tokens, key_heads, depth), np.float64)
    key /= np.linalg.norm(key, axis=-1, keepdims=True)
    decay = draw.array((batch, tokens, key_heads * draw.choice(1, depth)), dtype, draw.choice(-0.1, -30), 0)
    inputs = [
        factor(draw, (batch, tokens, heads * depth), dtype),
        key.reshape(batch, tokens, -1).astype(dtype),
        factor(draw, (batch, tokens, key_heads * value_depth), dtype),
        factor(draw, (batch, key_heads, depth, value_depth), draw.dtype(3)) if draw.flag() else None,
        decay if "gated" in rule else None,
        draw.array((batch, tokens, draw.choice(1, key_heads)), dtype, 0, 1) if "delta" in rule else None,
    ]
    attributes = {"update_rule": rule, "q_num_heads": heads, "kv_num_heads": key_heads, "scale": draw.choice(0.0, 0.25)}
    return Call(inputs, attributes, absolute_ulps=2 * (tokens + depth))
