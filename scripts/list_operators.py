"""Prints docs/operators.md from the operator table."""

import json
import subprocess
from typing import Any

GROUPS = {
    "floats": ["float32", "float16", "bfloat16", "float64"],
    "integers": ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"],
}

HEADER = """# Operators

<!-- Written by scripts/list_operators.py. -->

opkiln runs these {count} `ai.onnx` operators on the CPU, WebGPU and the reference. `opkiln ops NAME` describes one.
Versions are the opsets in which ONNX changed the operator. Types are those of its first input, or else of its output,
in the newest version. Floats are float32, float16, bfloat16 and float64, which WebGPU lacks. Integers are signed and
unsigned, of 8 to 64 bits. Only casts, quantisation and a few others take the
[float8 and narrower types](accuracy.md#compact-types).

| Operator | Versions | Types |
|---|---|---|"""


def ask(*arguments: str) -> Any:
    return json.loads(subprocess.run(["opkiln", "ops", *arguments, "--json"], capture_output=True, check=True).stdout)


def types_of(operator: dict[str, Any]) -> str:
    allowed = (operator["inputs"] or operator["outputs"])[0]["dtypes"]
    groups = [group for group, members in GROUPS.items() if set(members) <= set(allowed)]
    grouped = {member for group in groups for member in GROUPS[group]}
    return ", ".join(
        groups
        + [name for name in allowed if name not in grouped and name in [*GROUPS["floats"], *GROUPS["integers"], "bool"]]
    )


if __name__ == "__main__":
    operators = ask()
    print(HEADER.format(count=len(operators)))
    for operator in operators:
        print(f"| {operator['name']} | {', '.join(map(str, operator['opsets']))} | {types_of(operator)} |")
