import subprocess

import pytest

EXPECTED = {
    "one_call": [[-2, 0, 0, 0, 2], [0.119203, 0.5, 0.5, 0.5, 0.880797]],
    "prepared_plan": [[64, 64], [128, 128], [192, 192]],
    "shared_device": [[-1, 0, 1], [-2, 0, 2]],
}


@pytest.mark.parametrize("name", EXPECTED)
def test_example_prints_its_results(name):
    printed = subprocess.run([f"example_{name}"], capture_output=True, text=True, check=True).stdout
    assert [[float(word) for word in line.split()] for line in printed.splitlines()] == EXPECTED[name]
