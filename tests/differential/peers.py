"""A call's outputs by ONNX Runtime and by ONNX's evaluator. Neither is right about everything, or runs everything."""

import warnings

import numpy as np
import onnx
import onnxruntime
from drawing import dtype_named, is_float
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator


def one_node_model(op, opset, inputs, attributes, outputs):
    names = ["" if array is None else f"x{i}" for i, array in enumerate(inputs)]
    feeds = {name: np.asarray(array) for name, array in zip(names, inputs, strict=True) if name}
    node = helper.make_node(op, names, [f"y{i}" for i in range(outputs)])
    for name, value in attributes.items():
        given = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        kind = onnx.AttributeProto.INTS if isinstance(value, list) and not value else None
        node.attribute.append(helper.make_attribute(name, given, attr_type=kind))
    typed = [
        helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape) for n, a in feeds.items()
    ]
    graph = helper.make_graph([node], op, typed, [helper.make_empty_tensor_value_info(name) for name in node.output])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=11), feeds


def by_onnx_runtime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"]).run(None, feeds)


def by_evaluator(model, feeds):
    return ReferenceEvaluator(model).run(None, feeds)


def in_float32(op, opset, inputs, attributes, outputs):
    """By ONNX Runtime, with every float input converted."""
    single = [x.astype(np.float32) if x is not None and is_float(x.dtype) else x for x in inputs]
    return by_onnx_runtime(*one_node_model(op, opset, single, attributes, outputs))


def opinions(op, opset, call, outputs):
    """Yields (who, outputs) for each peer that can run the call. Short floats are also tried as float32."""
    if call.oracle is not None:
        yield "the oracle", call.oracle()
        return
    short = (np.float16, dtype_named("bfloat16"))
    widened = [a.astype(np.float32) if a is not None and a.dtype in short else a for a in call.inputs]
    for inputs in (call.inputs, widened):
        for peer in (by_onnx_runtime, by_evaluator):
            try:
                with warnings.catch_warnings(), np.errstate(all="ignore"):
                    warnings.simplefilter("ignore")
                    results = peer(*one_node_model(op, opset, inputs, call.attributes, outputs))
            except Exception:
                continue
            yield peer.__name__, results
