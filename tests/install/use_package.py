"""Runs the installed package and command on each device that the arguments name, and prints the mapped files."""

import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np

import opkiln

x = np.array([-2, 0.25, 3], np.float32)
np.save("x.npy", x)
command = Path(sys.executable).with_name("opkiln")
for device in sys.argv[1:]:
    assert opkiln.ops.Shrink(x, bias=1, device=device).tolist() == [-1, 0, 2]
    subprocess.run(
        [command, "op", "Shrink", "x.npy", "--attr", "bias=1", "--device", device, "-o", "y.npy"], check=True
    )
    assert np.load("y.npy").tolist() == [-1, 0, 2]
    Path("y.npy").unlink()

package = Path(opkiln.__file__).parent
assert opkiln.__version__ == metadata.version("opkiln")
assert "def Shrink(" in (package / "ops.pyi").read_text(encoding="utf-8")
licensed = {file.parent.name for file in package.glob("share/licenses/opkiln/*/LICENSE*")}
assert licensed >= {"fmt", "libabseil", "libhwy", "libonnx", "libprotobuf", "nanobind", "wgpu-native"}, licensed
print(Path("/proc/self/maps").read_text(encoding="utf-8"))
