"""Recurrent networks and Fourier transforms."""

import math

import numpy as np
from drawing import Call, draws
from draws_products import factor, ragged, widened
from peers import by_onnx_runtime, one_node_model

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
# Continuous ones, with the number of parameters of each.
BOUNDED = {"Sigmoid": 0, "Tanh": 0, "Softsign": 0, "HardSigmoid": 2, "ScaledTanh": 2}
UNBOUNDED = {"Relu": 0, "Softplus": 0, "LeakyRelu": 1, "Elu": 1, "Affine": 2}


def activations(draw, directions):
    """Gates stay within 1, so that errors do not grow from step to step."""
    counts = BOUNDED | UNBOUNDED
    kinds = {"RNN": [counts], "GRU": [BOUNDED, counts], "LSTM": [BOUNDED, counts, BOUNDED]}[draw.op] * directions
    names = [draw.choice(*kind) for kind in kinds]
    # ONNX Runtime's RNN wants parameters for every activation, so there the equal ones hide who takes which.
    every = draw.op == "RNN"
    alphas = [0.5 if every else draw.choice(0.25, 0.5) for name in names if every or counts[name] > 0]
    betas = [0.25 if every else draw.choice(0.25, 0.5) for name in names if every or counts[name] > 1]
    given = {"activations": names, "activation_alpha": alphas, "activation_beta": betas}
    return {name: values for name, values in given.items() if values}


@draws(*GATES)
def recurrent(draw):
    dtype, steps, batch = draw.dtype(), draw.integer(1, 6), draw.integer(1, 5)
    features, hidden = ragged(draw, 40), ragged(draw, 40)
    attributes = {"hidden_size": hidden, "direction": draw.choice("forward", "reverse", "bidirectional")}
    directions, width = 2 if attributes["direction"] == "bidirectional" else 1, GATES[draw.op] * hidden
    attributes |= {name: draw.flag() for name in ("linear_before_reset", "input_forget") if draw.has(name)}
    attributes |= (activations(draw, directions) if draw.flag() else {}) | ({"clip": 0.75} if draw.flag() else {})
    weights = [draw.array((directions, width, n), dtype, -(n**-0.5), n**-0.5) for n in (features, hidden)]
    optional = [factor(draw, (directions, 2 * width), dtype), draw.array((batch,), np.int32, 0, steps)]
    optional += [factor(draw, (directions, batch, hidden), dtype) for _ in draw.schema.outputs[1:]]
    optional += [factor(draw, (directions, 3 * hidden), dtype)] * (draw.op == "LSTM")
    inputs = [factor(draw, (steps, batch, features), dtype), *weights, *(draw.choice(x, None) for x in optional)]
    batch_first = draw.has("layout") and draw.flag()

    def oracle():
        """ONNX's evaluator ignores most attributes, and ONNX Runtime has only float32 and the first layout."""
        single = [x if x is None or x.dtype == np.int32 else x.astype(np.float32) for x in inputs]
        y, *states = by_onnx_runtime(*one_node_model(draw.op, 14, single, attributes, len(draw.schema.outputs)))
        return [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)] if batch_first else [y, *states]

    given = [x.swapaxes(0, 1) if batch_first and x is not None and i in (0, 5, 6) else x for i, x in enumerate(inputs)]
    layout = {"layout": 1} if batch_first else {}
    return Call(given, attributes | layout, absolute_ulps=16 * steps, oracle=oracle)


def transform_length(draw):
    """One pass, several, a large radix, and primes that need a convolution."""
    return draw.choice(draw.integer(1, 40), draw.integer(41, 400), 512, 2 * 127, 131, 1009, 1100)


def as_complex(x):
    return widened(x) @ np.array([1, 1j])[: x.shape[-1]]


def as_parts(z):
    return np.stack([z.real, z.imag], -1)


def transform_ulps(length):
    """Results are about sqrt(n). A pass rounds sums of 64 terms, and a convolution takes three transforms."""
    return 8 * math.sqrt(length) * (1 + math.log2(length) / 2)


@draws("DFT")
def dft(draw):
    length, inverse, one_sided = transform_length(draw), draw.flag(), draw.flag()
    shape = list(draw.shape(1, 2, limit=5))
    axis = draw.integer(0, len(shape))
    natural = length // 2 + 1 if inverse and one_sided else length
    shape.insert(axis, draw.choice(natural, natural, natural + 3, (natural + 1) // 2))
    x = factor(draw, (*shape, 1 + inverse if one_sided else draw.integer(1, 2)), draw.dtype())
    implied = 2 * (shape[axis] - 1) if inverse and one_sided else shape[axis]
    inputs = [x, None if implied == length else np.array(length, draw.dtype(1))]
    attributes, named = {"inverse": inverse, "onesided": one_sided}, axis - x.ndim * draw.flag()
    if draw.has("axis"):
        attributes["axis"] = named
    elif named != -2:
        inputs.append(np.array(named))

    def oracle():
        z = as_complex(x)
        if one_sided:
            return [
                np.fft.irfft(z, length, axis)[..., None] if inverse else as_parts(np.fft.rfft(z.real, length, axis))
            ]
        return [as_parts((np.fft.ifft if inverse else np.fft.fft)(z, length, axis))]

    return Call(inputs, attributes, absolute_ulps=transform_ulps(length) / (length if inverse else 1), oracle=oracle)


@draws("STFT")
def stft(draw):
    dtype, length, step, one_sided = draw.dtype(), transform_length(draw), ragged(draw), draw.flag()
    x = factor(
        draw, (draw.integer(1, 2), length + draw.integer(0, 4 * step), 1 if one_sided else draw.integer(1, 2)), dtype
    )
    window = draw.choice(None, draw.array((length,), dtype, 0, 1))
    inputs = [x, np.array(step), window, np.array(length) if window is None or draw.flag() else None]

    def oracle():
        frames = np.lib.stride_tricks.sliding_window_view(as_complex(x), length, 1)[:, ::step]
        spectra = np.fft.fft(frames * (1 if window is None else widened(window)))
        return [as_parts(spectra[..., : length // 2 + 1] if one_sided else spectra)]

    return Call(inputs, {"onesided": one_sided}, absolute_ulps=transform_ulps(length), oracle=oracle)
