"""Installs opkiln in each way that users do, and runs it on the CPU and on WebGPU with the checkout out of reach.

Start it as ./dev test-install. It needs Linux, the system's CMake, and its protobuf (Debian's libprotobuf-dev).
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEVICES = ("cpu", "webgpu")

sys.path.insert(0, str(ROOT / "scripts"))
from provision import provision  # noqa: E402


def run(*command: str | Path, folder: Path = ROOT, environment: dict[str, str] | None = None) -> str:
    done = subprocess.run(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(f"{done.stdout}\nfailed with status {done.returncode}: {' '.join(map(str, command))}")
    return done.stdout


class Machine:
    """A user's machine: a scratch folder with tools, lavapipe and a git repository of the working tree."""

    def __init__(self, home: Path, pythons: list[Path]) -> None:
        self.home = home
        self.pythons = pythons
        self.tools = home / "tools"
        self.source = home / "source"
        self.url = self.source.as_uri()
        self.wheel: Path | None = None
        provision(self.tools, ["consumer"])
        self.environment = self._environment()
        self.hider = self._hider()
        self._publish_source()

    def _environment(self) -> dict[str, str]:
        # Only these few come from conda-forge, so that the compiler and its libraries are the system's.
        visible = self.home / "visible"
        visible.mkdir()
        for name in ("bin/ccache", "bin/ninja", "lib/libvulkan.so.1"):
            (visible / Path(name).name).symlink_to(self.tools / name)
        (self.home / "tmp").mkdir()
        path = [folder for folder in os.environ["PATH"].split(os.pathsep) if not folder.startswith(f"{ROOT}/")]
        return {name: value for name, value in os.environ.items() if str(ROOT) not in value} | {
            "PATH": os.pathsep.join([str(visible), *path]),
            "LD_LIBRARY_PATH": str(visible),
            "VK_DRIVER_FILES": str(next(self.tools.glob("share/vulkan/icd.d/lvp_icd.*.json"))),
            "TMPDIR": str(self.home / "tmp"),
            "CCACHE_BASEDIR": str(self.home),
            # For pip. Versions of CMake order the compiler's flags differently, and ccache hashes them in order.
            "CMAKE_EXECUTABLE": str(self.tools / "bin/cmake"),
            "CMAKE_GENERATOR": "Ninja",
            "CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count()),
        }

    def _hider(self) -> list[str]:
        """A prefix that runs a command with an empty folder mounted over the checkout, for that command only."""
        script = 'mount -t tmpfs hidden "$0" && exec "$@"'
        hider = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(ROOT)]
        if shutil.which("unshare") and subprocess.run([*hider, "true"], check=False).returncode == 0:
            return hider
        print("no mount namespace: the checkout stays readable, and only the check of mapped files guards it")
        return []

    def _publish_source(self) -> None:
        for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
            if (ROOT / name).is_file():
                (self.source / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(ROOT / name, self.source / name)
        git = ("git", "-C", self.source, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
        self.run(*git, "init", "--initial-branch=main")
        self.run(*git, "add", "--all")
        self.run(*git, "commit", "--no-verify", "--no-gpg-sign", "--message=Snapshot")

    def run(self, *command: str | Path) -> str:
        return run(*self.hider, *command, folder=self.home, environment=self.environment)

    def use(self, *program: str | Path, library_in: Path) -> str:
        """Runs a program on each device, and checks and returns the list of mapped files that it prints."""
        mapped = self.run(*program, *DEVICES)
        files = {line.split(maxsplit=5)[-1] for line in mapped.splitlines() if " /" in line}
        libraries = [file for file in files if "/libopkiln" in file]
        assert libraries and all(file.startswith(f"{library_in}/") for file in libraries), libraries
        assert not [file for file in files if file.startswith(f"{ROOT}/")], files
        assert len([file for file in files if "/libwgpu_native" in file]) == 1, files
        return mapped

    def install(self, python: Path, *requirements: str | Path) -> Path:
        """Installs into a new venv, tries the package and the command, and returns the venv's Python."""
        venv = Path(tempfile.mkdtemp(prefix="venv-", dir=self.home))
        self.run(python, "-m", "venv", venv)
        self.run(venv / "bin/python", "-m", "pip", "install", *requirements)
        self.use(venv / "bin/python", self.source / "tests/install/use_package.py", library_in=venv)
        return venv / "bin/python"

    def consume(self, name: str, *options: str, library_in: Path | None = None) -> str:
        """Builds and runs the C++ application."""
        build = self.home / name
        self.run("cmake", "-S", self.source / "tests/install/consumer", "-B", build, *options)
        self.run("cmake", "--build", build)
        mapped = self.use(build / "consumer", library_in=library_in or build)
        assert "/libprotobuf.so" in mapped, "the application's own protobuf is not loaded"
        return mapped

    def consume_with_own_wgpu(self, name: str, libraries: Path, headers: Path, library_in: Path | None = None) -> None:
        """Builds the application again, on a copy of wgpu-native that stands for its own."""
        own = self.home / f"wgpu-of-{name}"
        own.mkdir()
        for file in (libraries / "libwgpu_native.so", headers / "webgpu.h", headers / "wgpu.h"):
            shutil.copy2(file, own)
        options = f"-DOPKILN_WGPU_LIBRARY={own}/libwgpu_native.so", f"-DOPKILN_WGPU_INCLUDE_DIR={own}"
        assert f"{own}/libwgpu_native.so" in self.consume(name, *options, library_in=library_in)
        used = self.run("ninja", "-C", self.home / name, "-t", "deps").split()
        assert {file for file in used if file.endswith("/webgpu.h")} <= {f"{own}/webgpu.h", f"../{own.name}/webgpu.h"}

    def check_cases(self, command: Path) -> None:
        for device in DEVICES:
            self.run(command, "check", self.source / "cases/ai.onnx.Sigmoid.json", "--device", device)

    def built_wheel(self) -> Path:
        if self.wheel is None:
            run(ROOT / "dev", "wheel", self.home / "wheel")
            (self.wheel,) = (self.home / "wheel").iterdir()
        return self.wheel

    def test_package(self, python: Path) -> None:
        self.run(python, "-m", "pip", "install", "pytest")
        print("   ", self.run(python, "-m", "pytest", "-q", self.source / "tests/python").splitlines()[-1])


def wheel(machine: Machine) -> None:
    machine.install(machine.tools / "bin/python", machine.built_wheel())


def archive(machine: Machine) -> None:
    folder = machine.home / "archive"
    run(ROOT / "dev", "archive", folder)
    (packed,) = folder.iterdir()
    machine.run("tar", "-C", folder, "--strip-components=1", "-xf", packed)
    machine.check_cases(folder / "bin/opkiln")
    machine.consume("found", f"-DCMAKE_PREFIX_PATH={folder}", library_in=folder)

    machine.consume_with_own_wgpu("found", folder / "lib/opkiln", folder / "include/opkiln/wgpu", library_in=folder)


def git(machine: Machine) -> None:
    for python in machine.pythons or [machine.tools / "bin/python"]:
        machine.test_package(machine.install(python, f"git+{machine.url}"))


def fetch(machine: Machine) -> None:
    machine.consume("fetched", f"-DOPKILN_URL={machine.url}")
    wgpu = machine.home / "fetched/_deps/opkiln-build/wgpu"
    machine.consume_with_own_wgpu("fetched", wgpu, wgpu)


def unbundled(machine: Machine) -> None:
    """Plain find_package, as a distribution would build it."""
    packages, build, prefix = (machine.home / name for name in ("packages", "build", "prefix"))
    provision(packages, ["library"])
    machine.run("cmake", "-S", machine.source, "-B", build, f"-DCMAKE_PREFIX_PATH={packages}")
    assert "OPKILN_PROVISION:BOOL=OFF" in (build / "CMakeCache.txt").read_text(encoding="utf-8")
    machine.run("cmake", "--build", build)
    machine.run("cmake", "--install", build, "--prefix", prefix)
    shutil.rmtree(build)
    machine.check_cases(prefix / "bin/opkiln")


def peers(machine: Machine) -> None:
    """The package's tests beside the oldest and newest onnx, ONNX Runtime, and conda-forge's PyTorch."""
    for onnx in ("onnx==1.21.*", "onnx"):
        machine.test_package(machine.install(machine.tools / "bin/python", machine.built_wheel(), onnx, "onnxruntime"))
    provision(machine.home / "torch", ["torch"])
    python = machine.home / "torch/bin/python"
    machine.run(python, "-m", "pip", "install", machine.built_wheel(), "onnx", "onnxruntime")
    machine.run(python, "-c", "import torch")
    machine.test_package(python)


QUICK = (wheel, archive, git)
WAYS: dict[str, Callable[[Machine], None]] = {way.__name__: way for way in (*QUICK, fetch, unbundled, peers)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=WAYS, action="append", default=[], help="repeatable")
    parser.add_argument("--full", action="store_true", help="all ways, not just those that ccache makes quick")
    parser.add_argument(
        "--python", type=Path, action="append", default=[], help="for git, in place of 3.12; repeatable"
    )
    options = parser.parse_args()
    ways = WAYS.values() if options.full else [WAYS[name] for name in options.only] or QUICK
    with tempfile.TemporaryDirectory(prefix="opkiln-install-") as home:
        machine = Machine(Path(home).resolve(), options.python)
        for way in ways:
            start = time.monotonic()
            way(machine)
            print(f"{way.__name__} passed in {time.monotonic() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
