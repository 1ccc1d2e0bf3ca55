import numpy as np
import onnx
from drawing import Call, draws, is_float


@draws("Constant")
def constant(draw):
    return Call([], {"value": draw.array(draw.shape(), draw.dtype())}, ulps=0)


@draws("ConstantOfShape")
def constant_of_shape(draw):
    value = draw.array(1, draw.choice(np.float32, np.float16, np.int8, np.int64, bool))
    return Call([np.int64(draw.shape(1))], draw.choice({}, {"value": value}), ulps=0)


@draws("EyeLike")
def eye_like(draw):
    dtype = draw.choice({}, {"dtype": draw.choice(onnx.TensorProto.FLOAT, onnx.TensorProto.INT64)})
    return Call([draw.array(draw.shape(2, 2), draw.dtype())], {"k": draw.integer(-5, 5), **dtype}, ulps=0)


@draws("Range")
def ranges(draw):
    dtype = draw.dtype()
    start, delta = draw.integer(-9, 9), draw.choice(1, 3, -2, 0.25 if is_float(dtype) else 2)
    return Call(
        [np.array(value, dtype) for value in (start, start + delta * draw.integer(-2, 25) + draw.flag(), delta)], ulps=0
    )


@draws("BlackmanWindow", "HammingWindow", "HannWindow")
def window(draw):
    attributes = {
        "periodic": draw.flag(),
        "output_datatype": draw.choice(onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16),
    }
    return Call([np.array(draw.integer(2, 500), draw.dtype())], attributes)
