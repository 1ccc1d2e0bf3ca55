"""Collects the rows. Each rows_*.py file has FAMILIES: for each name, functions that yield rows for some sizes."""

from __future__ import annotations

import importlib
from pathlib import Path

from .work import Row, Sizes


def all_rows(seed: int) -> list[Row]:
    rows: list[Row] = []
    for path in sorted(Path(__file__).parent.glob("rows_*.py")):
        for family, makers in importlib.import_module(f".{path.stem}", __package__).FAMILIES.items():
            rows += [row.in_family(family) for make in makers for row in make(Sizes(seed))]
    return rows
