import subprocess
import sys
import textwrap

import pytest

import opkiln


@pytest.fixture
def gpu():
    if not opkiln.adapters():
        pytest.skip("there is no WebGPU adapter")
    return opkiln.device("webgpu")


@pytest.fixture(params=["cpu", "webgpu", "reference"])
def device(request):
    return request.getfixturevalue("gpu") if request.param == "webgpu" else opkiln.device(request.param)


@pytest.fixture
def fresh_python():
    """Runs a script in a new interpreter, which has to exit cleanly."""

    def run(script):
        command = [sys.executable, "-c", textwrap.dedent(script)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    return run
