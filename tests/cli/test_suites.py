"""Whole suites of cases, on each device."""

import json
import os
import subprocess
import sys

import pytest
from driver import ROOT, SHARED, needs_shared, opkiln, summary

DEVICES = pytest.mark.parametrize("device", ["cpu", "webgpu", "webgpu --baseline"])
OWN_CASES = sum(len(json.loads(path.read_bytes())["cases"]) for path in (ROOT / "cases").glob("*.json"))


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


def test_the_cpu_works_with_no_adapter(tmp_path):
    env = {name: value for name, value in os.environ.items() if name not in ("VK_ADD_DRIVER_FILES", "OPKILN_ADAPTER")}
    env["VK_DRIVER_FILES"] = str(tmp_path / "none.json")
    path = ROOT / "cases/ai.onnx.Sigmoid.json"
    report = json.loads(opkiln("check", path, "--json", env=env).stdout)
    assert list(report["devices"]) == ["cpu"]
    assert report["passed"] == len(json.loads(path.read_bytes())["cases"])
    assert "no adapter" in opkiln("devices", env=env).stdout
    assert "adapter" in opkiln("check", path, "--device", "webgpu", env=env, code=2).stderr


def flushes(name):
    """Whether a case has subnormals in arithmetic that a GPU may flush."""
    return "sum" in name or "dot_product" in name


def test_the_list_of_operators_is_current():
    printed = subprocess.run([sys.executable, ROOT / "scripts/list_operators.py"], capture_output=True, check=True)
    assert printed.stdout == (ROOT / "docs/operators.md").read_bytes()


@needs_shared
@DEVICES
def test_the_excerpts_of_listed_operators_pass(device):
    listed = {op["name"] for op in json.loads(opkiln("ops", "--json").stdout)}
    files = [path for path in (SHARED / "collection/excerpts").iterdir() if path.suffixes[-2][1:] in listed]
    cases = [case for path in files for case in json.loads(path.read_bytes())["cases"]]
    excused = {case["name"] for case in cases if "skipGpu" in case and flushes(case["name"]) and device != "cpu"}
    done = opkiln("check", *files, "--device", *device.split(), "--json", "--allow-unsupported")
    results = json.loads(done.stdout)["results"]
    assert len(results) == len(cases) > 0
    assert {result["case"] for result in results if result["status"] != "passed"} <= excused
