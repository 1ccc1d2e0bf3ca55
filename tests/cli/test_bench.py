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


@pytest.mark.parametrize(
    ("work", "flops"),
    [
        ("Gemm --shape 5x3 --shape 5x7 --attr transA=1 --constant B", 2 * 3 * 5 * 7),
        ("Conv --shape 1x4x6 --shape 8x2x3 --attr group=2 --constant W", 2 * 8 * 4 * 2 * 3),
        ("Attention --shape 1x2x3x4 --shape 1x2x3x4 --shape 1x2x3x5 --attr is_causal=1", 2 * 2 * 6 * (4 + 5)),
    ],
)
def test_bench_counts_the_terms_of_products(work, flops):
    (result,) = json.loads(opkiln("bench", *work.split(), "--seconds", "0.01", "--json").stdout)
    assert result["flops_per_second"] * result["seconds"] == pytest.approx(flops)


def test_bench_refuses_a_constant_that_is_not_an_input():
    done = opkiln("bench", "Gemm", "--shape", "2x2", "--shape", "2x2", "--constant", "C", code=2)
    assert "--constant C: Gemm is given no input of that name" in done.stderr
