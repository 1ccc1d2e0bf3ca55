"""Convolutions and pools. draws_products.py explains the tolerances of sums."""

import math

import numpy as np
from drawing import Call, draws, is_float
from draws_products import factor, powers_of_two, requantized, widened
from peers import in_float32


class Window:
    """Attributes, and an input that fits. SAME gets no dilations or long strides, which the peers mistake."""

    def __init__(self, draw, rank=None):
        self.rank = rank = rank or draw.choice(1, 2, 2, 2, 3)
        self.kernel = [draw.integer(1, 4 if rank < 3 else 3) for _ in range(rank)]
        modes = ("SAME_UPPER", "SAME_LOWER", "VALID") if draw.has("auto_pad") else ()
        padding = draw.choice(*["NOTSET"] * 4, *modes)
        same = padding.startswith("SAME")
        self.strides = [draw.choice(1, draw.integer(1, size if same else 4)) for size in self.kernel]
        self.dilations = [draw.choice(1, 1, 2, 3) if draw.has("dilations") and not same else 1 for _ in range(rank)]
        self.pads = [draw.integer(0, size - 1) * (padding == "NOTSET") for size in self.kernel * 2]
        self.spans = [(size - 1) * dilation + 1 for size, dilation in zip(self.kernel, self.dilations, strict=True)]
        self.input = [span + draw.integer(0, (70, 20, 5)[rank - 1]) for span in self.spans]
        self.attributes = {"kernel_shape": self.kernel, "strides": self.strides}
        self.attributes |= {"pads": self.pads} if padding == "NOTSET" else {"auto_pad": padding}
        self.attributes |= {"dilations": self.dilations} if draw.has("dilations") else {}
        self.taps = math.prod(self.kernel)

    @property
    def output(self):
        """With explicit pads."""
        padded = np.add(self.input, self.pads[: self.rank]) + self.pads[self.rank :]
        return ((padded - self.spans) // self.strides + 1).tolist()


def judged_in_float32(draw, call):
    """By ONNX Runtime, which lacks other types. ONNX's evaluator mistakes auto_pad, ceil_mode and groups."""
    call.oracle = lambda: in_float32(draw.op, draw.opset, call.inputs, call.attributes, call.outputs or 1)
    return call


def convolution_shapes(draw, window):
    """Of the input and the filters. A quarter are depthwise."""
    groups = window.attributes["group"] = draw.choice(1, 1, 2, 5)
    channels, filters = (1, draw.choice(1, 1, 2)) if groups == 5 else (draw.integer(1, 9), draw.integer(1, 20))
    return (draw.integer(1, 2), groups * channels, *window.input), (groups * filters, channels, *window.kernel)


@draws("Conv")
def conv(draw):
    window, dtype = Window(draw), draw.dtype()
    x, w = convolution_shapes(draw, window)
    inputs = [factor(draw, shape, dtype) for shape in (x, w, w[:1])[: draw.integer(2, 3)]]
    # Winograd's transforms magnify the rounding several times.
    return judged_in_float32(draw, Call(inputs, window.attributes, absolute_ulps=4 * w[1] * window.taps))


@draws("ConvTranspose")
def conv_transpose(draw):
    window, dtype = Window(draw), draw.dtype()
    x, w = convolution_shapes(draw, window)
    x = (*x[:2], *(max(size // 2, taps) for size, taps in zip(window.input, window.kernel, strict=True)))
    shapes = (x, (x[1], w[0] // window.attributes["group"], *window.kernel), w[:1])
    if "pads" in window.attributes:
        window.attributes["output_padding"] = [draw.integer(0, stride - 1) for stride in window.strides]
        if draw.integer(0, 3) == 0:
            full = (np.array(x[2:]) - 1) * window.strides + window.spans + window.attributes["output_padding"]
            window.attributes["output_shape"] = (full - window.attributes.pop("pads")[: window.rank]).tolist()
    inputs = [factor(draw, shape, dtype) for shape in shapes[: draw.integer(2, 3)]]
    return judged_in_float32(draw, Call(inputs, window.attributes, absolute_ulps=4 * w[1] * window.taps))


def quantized_convolution(draw):
    """The attributes, x, w, their zero points, and a function for the exact sums."""
    window = Window(draw)
    x, w = (draw.array(shape, draw.choice(np.int8, np.uint8), -128, 255) for shape in convolution_shapes(draw, window))
    x_zero, w_zero = draw.array((), x.dtype, -128, 255), draw.array(draw.choice((), (len(w),)), w.dtype, -128, 255)

    def sums():
        """By halves of the weights, whose sums float32 holds exactly."""
        halves = np.divmod((w.astype(np.float32).T - w_zero).T, 16)
        high, low = (in_float32("Conv", 22, [np.float32(x) - x_zero, h], window.attributes, 1)[0] for h in halves)
        return 16 * widened(high) + low

    return window.attributes, x, w, x_zero, w_zero, sums


@draws("ConvInteger")
def conv_integer(draw):
    attributes, *inputs, sums = quantized_convolution(draw)
    return Call(inputs, attributes, oracle=lambda: [sums().astype(np.int32)])


@draws("QLinearConv")
def qlinear_conv(draw):
    attributes, x, w, x_zero, w_zero, sums = quantized_convolution(draw)
    x_scale, w_scale, y_scale = powers_of_two(draw, ()), powers_of_two(draw, w_zero.shape), np.array(2, np.float32)
    y_zero, bias = draw.array((), x.dtype, -9, 130), draw.array(w.shape[:1], np.int32, -9999, 9999) * draw.flag()

    def oracle():
        real = (np.moveaxis(sums(), 1, -1) + bias) * widened(x_scale * w_scale)
        return [requantized(np.moveaxis(real, -1, 1), y_scale, y_zero)]

    inputs = [x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias if bias.any() else None]
    return Call(inputs, attributes, oracle=oracle)


def eighths(draw, shape, dtype, low, high):
    """Coordinates that are exact in every type."""
    return (draw.array(shape, np.int64, 8 * low, 8 * high) / 8).astype(dtype)


@draws("DeformConv")
def deform_conv(draw):
    window, dtype = Window(draw, rank=2), draw.dtype()
    x, w = convolution_shapes(draw, window)
    groups = window.attributes["offset_group"] = draw.choice(*(n for n in (1, 2, 3, 5) if x[1] % n == 0))
    offsets = eighths(draw, (x[0], groups * window.taps * 2, *window.output), dtype, -3, 3)
    mask = draw.array((x[0], groups * window.taps, *window.output), dtype, 0, 1)
    rest = [draw.choice(None, factor(draw, w[:1], dtype)), draw.choice(None, mask)]
    inputs = [factor(draw, x, dtype), factor(draw, w, dtype), offsets, *rest]
    return judged_in_float32(draw, Call(inputs, window.attributes, absolute_ulps=4 * w[1] * window.taps))


@draws("CausalConvWithState")
def causal_conv_with_state(draw):
    dtype, batch, channels, taps = draw.dtype(), draw.integer(1, 2), draw.integer(1, 20), draw.integer(1, 5)
    shapes = [(batch, channels, draw.choice(1, 2, draw.integer(1, 70))), (channels, 1, taps)]
    shapes += [draw.choice(None, (channels,)), draw.choice(None, (batch, channels, taps - 1))]
    inputs = [shape and factor(draw, shape, dtype) for shape in shapes]
    return Call(inputs, {"activation": draw.choice("none", "silu", "swish")}, absolute_ulps=2 * taps)


@draws("Col2Im")
def col2im(draw):
    window, dtype = Window(draw), draw.dtype(but=["bool"])
    x = factor(draw, (draw.integer(1, 2), draw.integer(1, 3) * window.taps, math.prod(window.output)), dtype)
    del window.attributes["kernel_shape"]

    def oracle():
        blocks = widened(x).reshape(len(x), -1, *window.kernel, *window.output)
        before, after = window.pads[: window.rank], window.pads[window.rank :]
        padded = np.zeros((*blocks.shape[:2], *(np.add(window.input, before) + after)), blocks.dtype)
        for tap in np.ndindex(*window.kernel):
            starts = np.multiply(tap, window.dilations)
            places = map(slice, starts, starts + np.multiply(window.output, window.strides), window.strides)
            padded[(..., *places)] += blocks[(slice(None), slice(None), *tap)]
        return [padded[(..., *map(slice, before, np.add(before, window.input)))]]

    inputs = [x, np.array(window.input), np.array(window.kernel)]
    return Call(inputs, window.attributes, absolute_ulps=window.taps, oracle=oracle)


@draws("AveragePool", "LpPool", "MaxPool")
def pool(draw):
    window, dtype = Window(draw), draw.dtype()
    x = factor(draw, (draw.integer(1, 2), draw.integer(1, 5), *window.input), dtype)
    flags = ["count_include_pad", "storage_order", *["ceil_mode"] * ("pads" in window.attributes)]
    attributes = window.attributes | {name: draw.flag() for name in flags if draw.has(name)}
    if draw.op == "MaxPool":
        # Whole numbers make ties, of which the first counts.
        x = np.round(x * 3) if is_float(x.dtype) and draw.flag() else x
        # Float32 holds these exactly.
        x = x.astype(np.float32).astype(x.dtype)
        return judged_in_float32(draw, Call([x], attributes, draw.integer(1, len(draw.schema.outputs)), ulps=0))
    attributes |= {"p": draw.integer(1, 3)} if draw.has("p") else {}
    return judged_in_float32(draw, Call([x], attributes, ulps=4 + window.taps / 2, absolute_ulps=4))


@draws("MaxUnpool")
def max_unpool(draw):
    window = Window(draw)
    x = factor(draw, (draw.integer(1, 2), draw.integer(1, 3), *window.input), draw.dtype())
    full = (np.array(window.input) - 1) * window.strides + window.kernel
    given_shape = [np.array([*x.shape[:2], *(full + draw.array(full.shape, np.int64, 0, 2))])] * draw.flag()
    if given_shape:
        del window.attributes["pads"]
    else:
        full -= np.add(window.pads[: window.rank], window.pads[window.rank :])
    indices = draw.array(x.shape, np.int64, 0, math.prod([*x.shape[:2], *full]) - 1)
    return Call([x, indices, *given_shape], window.attributes, ulps=0)


@draws("LRN")
def lrn(draw):
    x = draw.array((draw.integer(1, 2), draw.integer(1, 12), *draw.shape(0, 3, False, 100)), draw.dtype())
    size, alpha, beta, bias = draw.integer(1, 7), draw.choice(0.125, 2.0), draw.choice(0.75, 0.5, 1.25), 1.5

    def oracle():
        squares = widened(x) ** 2
        sums = [squares[:, max(c - (size - 1) // 2, 0) : c + size // 2 + 1].sum(1) for c in range(x.shape[1])]
        return [widened(x) / (bias + alpha / size * np.stack(sums, 1)) ** beta]

    return Call([x], {"size": size, "alpha": alpha, "beta": beta, "bias": bias}, ulps=8 + size, oracle=oracle)
