"""`opkiln check`: verdicts, messages and exit codes."""

import json
import os
import pty
import subprocess

import numpy as np
import pytest
from driver import opkiln, shrink_case, summary, tensor, write_cases


def check(*arguments, code=0):
    return opkiln("check", *arguments, "--device", "cpu", code=code)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (tensor([-1, 0, 2.001]), "first at [2]: got 2, expected 2.001"),
        (tensor([-1, "NaN", 2], allowNaN=True), "got 0, expected nan"),
        (tensor([-1, 0, 2], shape=[1, 3]), "outputs.y.shape: got float32[3], expected float32[1, 3]"),
        (tensor([-1, 0, 2], "float16"), "outputs.y.dtype: got float32[3], expected float16[3]"),
        ({"dtype": "float32", "shape": [4]}, "outputs.y.shape"),
        ({"dtype": "int32", "shape": [3]}, "outputs.y.dtype"),
    ],
)
def test_a_wrong_value_shape_or_dtype_fails_on_both_devices(tmp_path, output, message):
    done = opkiln("check", write_cases(tmp_path / "c.json", shrink_case(outputs={"y": output})), code=1)
    assert summary(done) == "0 passed, 2 failed, 0 unsupported"
    assert message in done.stdout


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"op": "Shrunk"}, "op: "),
        ({"op": None}, "op: is missing"),
        ({"opset": 0}, "opset: 0 is not an opset"),
        ({"attrs": {"lambda": 1}}, "attrs.lambda: is not among the attributes of Shrink-9, which are [bias, lambd]"),
        ({"attrs": {"bias": [1]}}, "attrs.bias: must be a number, but is a list"),
        ({"attrs": {"bias": None}}, "attrs.bias: cannot be null"),
        ({"inputs": []}, "inputs: must be an object"),
        ({"inputs": {}}, "Shrink"),
        ({"inputs": {"x": {"shape": [3]}}}, "inputs.x.dtype: is missing"),
        ({"inputs": {"x": tensor([1], shape=[-1])}}, "inputs.x.shape: shape [-1] has a negative dimension"),
        ({"inputs": {"x": tensor([1], shape=[1.5])}}, "inputs.x.shape[0]: must be an integer"),
        ({"inputs": {"x": tensor([1], data={"kind": "random"})}}, "inputs.x.data.kind"),
        ({"inputs": {"x": tensor([1], data={"kind": "cycle", "values": []})}}, "a cycle cannot be empty"),
        ({"outputs": {}}, "outputs: is empty"),
        ({"tolerance": -1}, "tolerance: must be finite and at least 0"),
    ],
)
def test_a_malformed_case_is_named_and_the_others_run(tmp_path, keys, message):
    path = write_cases(tmp_path / "c.json", shrink_case(name="bad", **keys), shrink_case())
    done = check(path, code=1)
    assert summary(done) == "1 passed, 1 failed, 0 unsupported"
    assert done.stdout.startswith(f'FAILED {path}: case "bad" on cpu: ')
    assert message in done.stdout


def test_a_case_that_is_not_an_object_is_named_by_its_place(tmp_path):
    done = check(write_cases(tmp_path / "c.json", shrink_case(), 7), code=1)
    assert 'case "cases[1]" on cpu: must be an object, but is 7' in done.stdout


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"op": "com.microsoft.BiasAdd"}, "com.microsoft"),
        ({"op": "Loop"}, "not the ONNX operator"),
        ({"inputs": {"x": tensor([1], "complex64")}}, "inputs.x.dtype"),
        ({"inputs": {"x": {"dtype": "float32", "shape": [3]}}}, "outputs.y.data cannot be checked"),
        ({"inputs": {"x": tensor([1], data={"kind": "fillFloat32", "sinStep": 1})}}, "cannot be checked"),
        ({"inputs": {"x": {"dtype": "float32", "shape": [2**20, 2**20]}}}, "limit of 8 GiB"),
        ({"inputs": {"x": {"dtype": "float32", "shape": [2**40, 2**40]}}}, "limit of 2^48"),
        ({"inputs": {"x": {"dtype": "float32", "shape": [1] * 17}}}, "limit of 16"),
    ],
)
def test_an_unsupported_case_fails_the_run_unless_allowed(tmp_path, keys, message):
    path = write_cases(tmp_path / "c.json", shrink_case(**keys), shrink_case())
    done = check(path, code=1)
    assert summary(done) == "1 passed, 0 failed, 1 unsupported"
    assert message in done.stdout
    assert check(path, "--allow-unsupported").stdout == done.stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "not valid JSON"),
        (b'{"cases": [\n{"name": "a",}]}', "line 2"),
        (b'{"cases": [NaN]}', "in quotes"),
        (b'{"cases": ["\xff"]}', "UTF-8"),
        (b'{"cases": {}}', "cases: must be a list"),
        (b'{"cases": [], "cases": []}', "cases: is given more than once"),
        (b"[]", "not a case file"),
    ],
)
def test_a_malformed_file_is_named_and_the_others_run(tmp_path, text, message):
    (tmp_path / "bad.json").write_bytes(text)
    done = check(tmp_path / "bad.json", write_cases(tmp_path / "good.json", shrink_case()), code=2)
    assert summary(done) == "1 passed, 1 failed, 0 unsupported"
    assert "bad.json: " in done.stderr
    assert message in done.stderr


def test_finding_no_case_is_not_success(tmp_path):
    assert "has no case file" in check(tmp_path, code=2).stderr
    assert "cannot be read" in check(tmp_path / "absent.json", code=2).stderr
    assert "no cases" in check(write_cases(tmp_path / "c.json"), code=2).stderr
    assert "other" in check(write_cases(tmp_path / "c.json", shrink_case()), "--filter", "other", code=2).stderr


def test_a_byte_order_mark_and_crlf_change_nothing(tmp_path):
    path = write_cases(tmp_path / "c.json", shrink_case(), shrink_case(attrs={}))
    plain = check(path, code=1).stdout
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert check(path, code=1).stdout == plain


def test_an_unknown_key_draws_a_warning(tmp_path):
    case = shrink_case(outputs={"y": tensor([-1, 0, 2], tolerence=1)}, provenance={"any": "thing"})
    path = write_cases(tmp_path / "c.json", case)
    assert check(path).stderr == f'warning: {path}: case "good": outputs.y: unknown key "tolerence" is ignored\n'


def test_skip_gpu_excuses_only_a_miss_on_webgpu(tmp_path):
    path = write_cases(tmp_path / "c.json", shrink_case(skipGpu=True), shrink_case(attrs={}, skipGpu={"reason": "r"}))
    report = json.loads(opkiln("check", path, "--json", code=1).stdout)
    verdicts = [(result["device"], result["status"]) for result in report["results"]]
    assert verdicts == [("cpu", "passed"), ("webgpu", "passed"), ("cpu", "failed"), ("webgpu", "unsupported")]
    assert (report["passed"], report["failed"], report["unsupported"]) == (2, 1, 1)


def test_folders_are_searched_and_other_json_is_passed_over(tmp_path):
    write_cases(tmp_path / "ai.onnx.Shrink/build/test.json", shrink_case(op=None), shrink_case(name="bad", attrs={}))
    (tmp_path / "ai.onnx.Shrink/manifest.json").write_text("{}")
    (tmp_path / "loop").symlink_to(tmp_path)
    done = check(tmp_path, "--filter", "goo")
    assert summary(done) == "1 passed, 0 failed, 0 unsupported"
    assert "manifest.json: is passed over" in done.stderr


def test_a_software_adapter_is_announced(tmp_path):
    path = write_cases(tmp_path / "c.json", shrink_case())
    for adapter in json.loads(opkiln("devices", "--device", "webgpu", "--json").stdout):
        done = opkiln("check", path, "--device", "webgpu", "--adapter", adapter["adapter"])
        assert ("software adapter" in done.stderr) == adapter["software"]


def test_progress_shows_only_on_a_terminal(tmp_path):
    path = write_cases(tmp_path / "c.json", shrink_case())
    assert check(path).stderr == ""
    screen, terminal = pty.openpty()
    subprocess.run(["opkiln", "check", path, "--device", "cpu"], stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    os.close(terminal)
    assert b"case 1/1: good" in os.read(screen, 4096)
    os.close(screen)


def test_dump_writes_what_actual_judges(tmp_path):
    open_case = shrink_case(name="../up", outputs={"y": {"dtype": "float32", "shape": [3]}})
    path = write_cases(tmp_path / "c.json", open_case, shrink_case(), shrink_case(name="GOOD"))
    dump = tmp_path / "dump"
    check(path, "--dump", dump)
    assert sorted(folder.name for folder in (dump / "c").iterdir()) == ["GOOD~2", "_._up", "good"]
    described = json.loads((dump / "c/_._up/case.json").read_bytes())
    assert (described["op"], described["name"], described["attrs"]) == ("Shrink", "../up", {"bias": 1})
    assert np.load(dump / "c/_._up" / described["inputs"][0]["file"]).tolist() == [-2, 0.25, 3]
    assert np.load(dump / "c/_._up" / described["outputs"][0]["file"]).tolist() == [-1, 0, 2]
    assert summary(opkiln("check", path, "--actual", dump)) == "3 passed, 0 failed, 0 unsupported"

    np.save(dump / "c/GOOD~2/output_0.npy", np.float32([-1, 0, 5]))
    (dump / "c/good/output_0.npy").unlink()
    assert summary(opkiln("check", path, "--actual", dump, code=1)) == "1 passed, 2 failed, 0 unsupported"
    assert "got 5, expected 2" in opkiln("check", path, "--actual", dump, "--filter", "GOOD", code=1).stdout
    assert "same folder" in opkiln("check", path, "--actual", dump, "--dump", dump, code=2).stderr
