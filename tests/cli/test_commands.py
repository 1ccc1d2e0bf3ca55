"""`explain`, `ops`, `devices`, and what all commands share."""

import json
import re

import pytest
from driver import ROOT, opkiln, shrink_case, summary, write_cases


@pytest.mark.parametrize("command", ["", "check", "op", "explain", "ops", "devices"])
def test_help_has_examples(command):
    assert f"Examples:\n  opkiln {command}" in opkiln(*command.split(), "--help").stdout


def test_version():
    assert re.fullmatch(r"opkiln \d+\.\d+\.\d+\n", opkiln("--version").stdout)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("", "check"),
        ("frobnicate", "frobnicate"),
        ("check", "PATH"),
        ("check cases --device cuda", "webgpu"),
        ("check cases --threads 0", "--threads"),
        ("check cases --simd none_such", "none_such"),
        ("check cases --adapter none_such", "none_such"),
        ("check cases --actual absent", "not a folder"),
        ("check cases --actual cases --device cpu", "excludes"),
        ("ops Shrunk", "Shrunk"),
        ("explain Sigmoid", "--shape"),
        ("explain Sigmoid --shape 2xx3", "--shape 2xx3"),
        ("explain Sigmoid --shape 2 --dtype half", "float16"),
        ("explain Sigmoid --shape 2 --dtype int8", "int8"),
        ("explain Sigmoid --shape 2 --wgsl --device cpu", "--wgsl"),
        ("explain cases/regressions_first_operators.json --attr p=1", "apply to an operator"),
    ],
)
def test_a_bad_call_exits_with_2(call, message):
    done = opkiln(*call.split(), code=2, cwd=ROOT)
    assert message in done.stderr
    assert done.stdout == ""


def test_explain_an_operator():
    call = ["explain", "GlobalLpPool", "--shape", "4x8x7x7", "--dtype", "float16", "--attr", "p=1"]
    (plan,) = json.loads(opkiln(*call, "--json").stdout)
    assert plan["outputs"] == [{"dtype": "float16", "shape": [4, 8, 1, 1]}]
    assert plan["kernels"][0]["variant"] in opkiln(*call).stdout
    assert "@compute" not in opkiln(*call, "--device", "webgpu").stdout
    assert "@compute" in opkiln(*call, "--wgsl").stdout
    assert "Sigmoid(float32[])" in opkiln("explain", "Sigmoid", "--shape", "scalar").stdout


def test_explain_goes_on_past_a_malformed_case(tmp_path):
    path = write_cases(tmp_path / "c.json", shrink_case(name="bad", outputs={}), shrink_case())
    done = opkiln("explain", path, code=2)
    assert done.stdout.startswith("good: Shrink(float32[3]) -> float32[3]")
    assert f'{path}: case "bad": outputs: is empty' in done.stderr
    assert opkiln("explain", path, "--filter", "good").stdout == done.stdout


def test_ops():
    assert re.search(r"^Sigmoid +X -> Y  \(opsets 1, 6, 13\)$", opkiln("ops").stdout, re.MULTILINE)
    assert re.search(r"epsilon +float = 1e-05", opkiln("ops", "BatchNormalization").stdout)
    described = json.loads(opkiln("ops", "GlobalLpPool", "--opset", 1, "--json").stdout)
    assert described["attributes"] == [{"name": "p", "type": "float", "required": False, "default": 2}]


def test_each_simd_target_that_devices_lists_can_be_chosen():
    devices = json.loads(opkiln("devices", "--json").stdout)
    assert {device["kind"] for device in devices} == {"cpu", "webgpu", "reference"}
    for target in devices[0]["simd"]:
        done = opkiln("check", ROOT / "cases", "--device", "cpu", "--simd", target, "--threads", 2)
        assert f"cpu ({target})" in done.stdout
        assert summary(done).endswith(" 0 failed, 0 unsupported")
