"""Whole suites of cases, on each device."""

import json
import os
from pathlib import Path

import onnx
import pytest
from driver import ROOT, SHARED, needs_shared, opkiln, summary

DEVICES = pytest.mark.parametrize("device", ["cpu", "webgpu", "webgpu --baseline"])
OWN_CASES = sum(len(json.loads(path.read_bytes())["cases"]) for path in (ROOT / "cases").glob("*.json"))
NODE_TESTS = Path(onnx.__file__).parent / "backend/test/data/node"


@needs_shared
@DEVICES
def test_the_collections_cases_pass(device):
    done = opkiln("check", SHARED / "cases", "--device", *device.split())
    assert summary(done) == "125 passed, 0 failed, 0 unsupported"
    assert "warning" not in done.stderr


@pytest.mark.parametrize("device", ["cpu", "webgpu", "webgpu --baseline", "reference"])
def test_the_projects_cases_pass(device):
    done = opkiln("check", ROOT / "cases", "--device", *device.split())
    assert summary(done) == f"{OWN_CASES} passed, 0 failed, 0 unsupported"
    assert "warning" not in done.stderr


def test_the_projects_cases_reach_every_version_of_every_operator():
    reached = set()
    for path in (ROOT / "cases").glob("ai.onnx.*.json"):
        reached |= {(path.suffixes[-2][1:], case.get("opset")) for case in json.loads(path.read_bytes())["cases"]}
    listed = {(op["name"], opset) for op in json.loads(opkiln("ops", "--json").stdout) for opset in op["opsets"]}
    assert listed <= reached


@DEVICES
def test_onnxs_backend_tests_pass(device):
    patterns = ["test_batchnorm_*", "test_sigmoid*", "test_shrink_hard", "test_shrink_soft", "test_constant"]
    folders = [folder for pattern in patterns for folder in NODE_TESTS.glob(pattern)]
    assert summary(opkiln("check", *folders, "--device", *device.split())) == "9 passed, 0 failed, 0 unsupported"


def test_no_backend_test_is_misread():
    report = json.loads(opkiln("check", NODE_TESTS, "--device", "cpu", "--allow-unsupported", "--json").stdout)
    assert len(report["results"]) == len(list(NODE_TESTS.glob("*/test_data_set_*")))
    assert report["failed"] == 0


def test_the_cpu_works_with_no_adapter(tmp_path):
    env = {name: value for name, value in os.environ.items() if name not in ("VK_ADD_DRIVER_FILES", "OPKILN_ADAPTER")}
    env["VK_DRIVER_FILES"] = str(tmp_path / "none.json")
    path = ROOT / "cases/ai.onnx.Sigmoid.json"
    report = json.loads(opkiln("check", path, "--json", env=env).stdout)
    assert list(report["devices"]) == ["cpu"]
    assert report["passed"] == len(json.loads(path.read_bytes())["cases"])
    assert "no adapter" in opkiln("devices", env=env).stdout
    assert "adapter" in opkiln("check", path, "--device", "webgpu", env=env, code=2).stderr
