"""That the benchmarks run and add up. No test judges a time."""

import json
import subprocess
import sys

import pytest
from driver import ROOT, opkiln


@pytest.mark.parametrize("options", ["cpu", "cpu --cold", "webgpu", "webgpu --from-host"])
def test_bench_reports_the_rate_beside_the_limit(options):
    arguments = ["GlobalLpPool", "--shape", "2x4x1000", "--seconds", "0.01", "--device", *options.split()]
    (result,) = json.loads(opkiln("bench", *arguments, "--json").stdout)
    assert (result["bytes"], result["limit"]) == (4 * (8000 + 8), "read")
    assert result["bytes_per_second"] == pytest.approx(result["bytes"] / result["seconds"])
    assert "% of the read rate of" in opkiln("bench", *arguments).stdout


def test_bench_names_what_is_wrong_with_the_work():
    assert "needs a batch" in opkiln("bench", "GlobalLpPool", "--shape", "5", code=2).stderr


def test_the_suite_measures_a_row_and_reports_saved_results(tmp_path):
    def suite(*arguments):
        command = [sys.executable, "-m", "bench.suite", *arguments]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout

    saved = tmp_path / "results.json"
    printed = suite("--filter", "Shrink float32 23$", "--seconds", "0.01", "--save", saved)
    (result,) = json.loads(saved.read_bytes())["results"]
    row = next(line for line in printed.splitlines() if line.startswith("| Shrink float32 23 |"))
    assert float(row.split("|")[7].strip(" x")) == pytest.approx(result["ort"] / result["python"], rel=0.06, abs=0.006)
    assert suite("--load", saved) == printed
