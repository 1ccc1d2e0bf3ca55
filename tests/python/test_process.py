"""Sharing a process: with threads, with a forked child, and with other users of ONNX and protobuf."""

import importlib.util
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from opkiln import ops

USES = {
    "opkiln": "import opkiln; assert opkiln.ops.Shrink([-2.0, 3], bias=1).tolist() == [-1, 2]",
    "onnx": "import onnx.parser; onnx.checker.check_model(onnx.parser.parse_model(MODEL), full_check=True)",
    "onnxruntime": """
import onnxruntime, onnx.parser
session = onnxruntime.InferenceSession(onnx.parser.parse_model(MODEL).SerializeToString())
assert session.run(None, {"x": np.float32([0])})[0] == 0.5""",
    "torch": "import torch; assert torch.sigmoid(torch.zeros(1)).item() == 0.5",
}
PRELUDE = """
import numpy as np
MODEL = '<ir_version: 8, opset_import: ["": 13]> g (float[1] x) => (float[1] y) { y = Sigmoid(x) }'"""


@pytest.mark.parametrize("opkiln_first", [True, False])
@pytest.mark.parametrize("peer", ["onnx", "onnxruntime", "torch"])
def test_peers_in_either_order(fresh_python, peer, opkiln_first):
    if importlib.util.find_spec(peer) is None:
        pytest.skip(f"{peer} is not installed")
    order = ["opkiln", peer] if opkiln_first else [peer, "opkiln"]
    assert fresh_python("\n".join([PRELUDE, *(USES[name] for name in 2 * order)])).stderr == ""


def test_the_cpu_works_after_fork(fresh_python):
    fresh_python("""
        import os, numpy as np, opkiln
        x, cpu = np.zeros(1 << 20, np.float32), opkiln.Device(threads=3)
        def works():
            return all((opkiln.ops.Sigmoid(x, device=each) == 0.5).all() for each in (None, cpu))
        assert works()
        if os.fork() == 0:
            os._exit(0 if works() else 1)
        assert os.wait()[1] == 0 and works()
    """)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_gpu_is_opened_unless_asked_for(fresh_python, gpu):
    fresh_python("""
        import opkiln
        opkiln.ops.Sigmoid(opkiln.tensor([1.0]))
        assert "libvulkan" not in open("/proc/self/maps").read()
        opkiln.device("webgpu")
        assert "libvulkan" in open("/proc/self/maps").read()
    """)


def test_exit_while_a_daemon_thread_computes(fresh_python, device):
    fresh_python(f"""
        import threading, numpy as np, opkiln
        x, started = np.zeros(1 << 14, np.float32), threading.Event()
        def work():
            while True:
                opkiln.ops.Sigmoid(x, device="{device.kind}")
                started.set()
        threading.Thread(target=work, daemon=True).start()
        started.wait()
    """)


def test_other_threads_run_during_a_kernel():
    x = np.zeros(1 << 22, np.float32)
    ops.Sigmoid(x, out=x)
    go, seen = threading.Event(), []
    other = threading.Thread(target=lambda: seen.append(go.wait()))
    # With so long an interval, the other thread gets the GIL only if a call gives it up.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert any(ops.Sigmoid(x, out=x) is x and seen for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_many_threads_share_a_device(device):
    def work(number):
        x = np.full(1000 * (number % 12 + 1), 100, np.float32)
        if number % 16 == 0:
            device.release_memory()
        return set(ops.Shrink(x, bias=number % 3, device=device).tolist())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(100))) == [{100 - number % 3} for number in range(100)]
