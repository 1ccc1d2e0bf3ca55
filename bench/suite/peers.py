"""ONNX Runtime and PyTorch, each at its best."""

from __future__ import annotations

import functools
import importlib
import importlib.util
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper

from .timing import seconds_per_call, seconds_per_queued_call
from .work import Array, Random, Row

# The errors with which ONNX Runtime refuses an operator or a type.
_errors = ort.capi.onnxruntime_pybind11_state
REFUSALS = (_errors.Fail, _errors.NotImplemented, _errors.InvalidGraph, _errors.RuntimeException, RuntimeError)


def described(name: str, array: Array) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


class Peer:
    """One row, with its inputs and the outputs that opkiln gave."""

    def __init__(self, row: Row, arrays: Sequence[Array | None], outputs: Sequence[Array], threads: int) -> None:
        self.row, self.arrays, self.threads = row, arrays, threads
        self.names = ["" if array is None else f"x{i}" for i, array in enumerate(arrays)]
        given = [
            (name, array, isinstance(kind, Random) and not kind.constant)
            for name, array, kind in zip(self.names, arrays, row.inputs, strict=True)
        ]
        self.feeds = {name: array for name, array, varies in given if varies and array is not None}
        self.constants = [
            numpy_helper.from_array(array, name) for name, array, varies in given if not varies and array is not None
        ]
        self.outputs = {f"y{i}": array for i, array in enumerate(outputs)}

    def model(self, nodes: Sequence[onnx.NodeProto], inputs: dict[str, Array], outputs: dict[str, Array]) -> bytes:
        infos = [[described(name, array) for name, array in arrays.items()] for arrays in (inputs, outputs)]
        graph = helper.make_graph(nodes, "row", infos[0], infos[1], self.constants)
        opsets = [helper.make_opsetid("", self.row.opset), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=11)
        return bytes(model.SerializeToString())

    def node(self, inputs: Sequence[str], outputs: Sequence[str]) -> onnx.NodeProto:
        domain, _, op = self.row.op.rpartition(".")
        return helper.make_node(op, inputs, outputs, domain=domain, **self.row.attributes)

    def options(self, webgpu: bool, capture: bool = False) -> Any:
        options = ort.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.log_severity_level = 4
        if webgpu:
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
            settings = {"validationMode": "disabled", "enableGraphCapture": str(int(capture)), "enableInt64": "1"}
            options.add_provider_for_devices([webgpu_device()], settings)
        return options

    def session(self, webgpu: bool) -> Any | None:
        """A session of one node, or None if ONNX Runtime does not run it on that device."""
        if webgpu and self.row.stalls_ort_webgpu:
            return None
        model = self.model([self.node(self.names, list(self.outputs))], self.feeds, self.outputs)
        try:
            session = ort.InferenceSession(model, self.options(webgpu), None if webgpu else ["CPUExecutionProvider"])
            if webgpu:
                # Some of its kernels refuse only when they run.
                session.run(None, self.feeds)
        except REFUSALS:
            return None
        return session

    def time_from_host(self, session: Any, seconds: float) -> float:
        """The faster of a plain run and one with the inputs and outputs bound ahead."""
        binding = session.io_binding()
        for name, array in self.feeds.items():
            binding.bind_cpu_input(name, array)
        for name, array in self.outputs.items():
            binding.bind_ortvalue_output(name, ort.OrtValue.ortvalue_from_numpy(np.empty_like(array)))
        calls = [lambda: session.run(None, self.feeds), lambda: session.run_with_iobinding(binding)]
        return min(seconds_per_call(call, seconds / 2) for call in calls)

    def repeated(self, count: int) -> list[onnx.NodeProto]:
        """The node `count` times, as a chain if its shapes allow. Bound buffers are slow, so it reads copies."""
        inputs = [f"{name}_copy" if name in self.feeds else name for name in self.names]
        nodes = [helper.make_node("Concat", [name], [f"{name}_copy"], axis=0) for name in self.feeds]
        first, result = self.feeds.get("x0"), self.outputs["y0"]
        # ONNX Runtime cancels a chain of transposes even with its optimisations off.
        chains = (
            self.row.op != "Transpose"
            and first is not None
            and (first.shape, first.dtype) == (result.shape, result.dtype)
        )
        for i in range(count):
            outputs = [name if i == count - 1 else f"{name}_{i}" for name in self.outputs]
            nodes.append(self.node(inputs, outputs))
            if chains:
                inputs[0] = outputs[0]
        return nodes

    def time_captured(self, count: int, seconds: float) -> float:
        # Downloading a tiny extra output waits for the GPU.
        tiny = np.zeros(4, np.float32)
        inputs, outputs = {**self.feeds, "ping": tiny}, {**self.outputs, "pong": tiny}
        model = self.model([*self.repeated(count), helper.make_node("Neg", ["ping"], ["pong"])], inputs, outputs)
        options = self.options(webgpu=True, capture=True)
        options.enable_mem_pattern = False
        # Otherwise equal nodes would be merged.
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = ort.InferenceSession(model, options)
        binding = session.io_binding()
        values = {
            name: session.create_ortvalue_from_shape_and_type(array.shape, array.dtype, "webgpu")
            for name, array in {**inputs, **outputs}.items()
        }
        for name, array in inputs.items():
            values[name].update_inplace(array)
            binding.bind_ortvalue_input(name, values[name])
        for name in outputs:
            binding.bind_ortvalue_output(name, values[name])
        waiting = ort.OrtValue.ortvalue_from_numpy(tiny.copy())
        return seconds_per_queued_call(
            lambda: session.run_with_iobinding(binding), seconds, lambda: ort.copy_tensors([values["pong"]], [waiting])
        )

    def time_resident(self, seconds: float) -> float | None:
        """What one more node adds to a captured graph, which leaves out every fixed cost."""
        try:
            # Few enough nodes that a slow operator's longer graph takes tens of milliseconds.
            count = min(max(round(0.01 / self.time_captured(1, seconds / 10)), 1) * 2, 20)
            short, long = (self.time_captured(nodes, seconds) for nodes in (count, 6 * count))
        except REFUSALS:
            return None
        # Where noise in the fixed costs hides the difference, they are left in.
        return (long - short) / (5 * count) if long > short else long / (6 * count)

    def time_torch(self, cuda: bool, seconds: float) -> float | None:
        """Eager on the CPU, and as a CUDA graph of 20 calls on a GPU."""
        if self.row.torch is None or importlib.util.find_spec("torch") is None:
            return None
        torch = importlib.import_module("torch")
        # A CUDA graph cannot hold a result whose shape depends on the data.
        if cuda and (self.row.op == "NonZero" or not torch.cuda.is_available()):
            return None
        torch.set_num_threads(self.threads)
        tensors = [
            torch.from_numpy(array).to("cuda" if cuda else "cpu")
            for array, given in zip(self.arrays, self.row.inputs, strict=True)
            if isinstance(given, Random)
        ]
        call = functools.partial(self.row.torch, torch, *tensors)
        with torch.inference_mode():
            if not cuda:
                return seconds_per_call(call, seconds)
            call()
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                for _ in range(20):
                    call()
            return seconds_per_queued_call(graph.replay, seconds, torch.cuda.synchronize) / 20


@functools.cache
def webgpu_device() -> Any:
    plugin = importlib.import_module("onnxruntime_ep_webgpu")
    ort.register_execution_provider_library("webgpu", plugin.get_library_path())
    for device in ort.get_ep_devices():
        if device.ep_name == plugin.get_ep_name():
            return device
    raise SystemExit("ONNX Runtime's WebGPU provider finds no GPU on this machine")
