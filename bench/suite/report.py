"""Results as Markdown tables, and as the sections and chart of docs/performance.md."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"


@dataclass
class Result:
    """Times are in seconds. A peer has none for a row that it does not run on the device."""

    name: str
    family: str
    cpp: float
    python: float
    share: float
    ort: float | None
    torch: float | None
    flops: float | None = None  # In a second of C++, for products.

    def ratio(self, interface: str) -> float:
        return math.inf if self.ort is None else float(self.ort / getattr(self, interface))

    @property
    def worst(self) -> float:
        return min(self.ratio("cpp"), self.ratio("python"))


def table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, rule, *lines])


def microseconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds * 1e6:.{0 if seconds >= 1e-4 else 1 if seconds >= 1e-6 else 2}f}"


def times(ratio: float) -> str:
    return "" if math.isinf(ratio) else f"{ratio:.{2 if ratio < 10 else 0}f}x"


def summary(results: Sequence[Result]) -> str:
    lines = []
    for family in dict.fromkeys(result.family for result in results):
        if compared := [result for result in results if result.family == family and result.ort is not None]:
            means = [statistics.geometric_mean(result.ratio(side) for result in compared) for side in ("cpp", "python")]
            lines.append([family, str(len(compared)), *map(times, means), times(min(r.worst for r in compared))])
    return table(["Family", "Rows", "Geomean, C++", "Geomean, Python", "Worst row"], lines)


def details(results: Sequence[Result]) -> str:
    """Worst first, and then the rows that ONNX Runtime does not run."""
    header = ["Work", "C++ µs", "Python µs", "ORT µs", "PyTorch µs", "ORT / C++", "ORT / Python", "Share of limit"]
    lines = [
        [
            r.name,
            *map(microseconds, (r.cpp, r.python, r.ort, r.torch)),
            times(r.ratio("cpp")),
            times(r.ratio("python")),
            f"{r.share:.0%}",
        ]
        for r in sorted(results, key=lambda result: (result.worst, result.share))
    ]
    if any(r.flops for r in results):
        header.append("GFLOP/s")
        rates = {r.name: f"{r.flops / 1e9:.0f}" if r.flops else "" for r in results}
        lines = [[*line, rates[line[0]]] for line in lines]
    return table(header, lines)


def chart(page: str) -> str:
    """A bar for each section and family, from the page's own summary tables."""
    bars = [
        (f"{title}: {family}", float(ratio))
        for title, body in re.findall(r"<!-- results: (.*?) -->(.*?)<!-- end -->", page, re.DOTALL)
        for family, ratio in re.findall(
            r"^\| ([^|]+) \| \d+ \| [\d.]+x \| ([\d.]+)x \| [\d.]+x \|$", body, re.MULTILINE
        )
    ]
    left, step, height = 330, 22, 22 * len(bars) + 60
    scale = 360 / math.log(2 * max(ratio for _, ratio in bars) + 2)

    def x_of(ratio: float) -> int:
        return left + round(scale * max(math.log(2 * ratio), 0))

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="750" height="{height}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="20" font-weight="bold">Times as fast as ONNX Runtime, from Python (geomean, log scale)</text>',
    ]
    for i, (label, ratio) in enumerate(bars):
        y = 34 + i * step
        parts += [
            f'<text x="{left - 8}" y="{y + 12}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{left}" y="{y}" width="{x_of(ratio) - left}" height="16" fill="#d9662b"/>',
            f'<text x="{max(x_of(ratio), x_of(1)) + 5}" y="{y + 12}">{times(ratio)}</text>',
        ]
    parts += [
        f'<path d="M{x_of(1)} 30V{height - 22}" stroke="black" stroke-dasharray="3"/>',
        f'<text x="{x_of(1)}" y="{height - 8}" text-anchor="middle">ONNX Runtime</text>',
    ]
    return "\n".join([*parts, "</svg>\n"])


def with_section(page: str, title: str, setting: str, results: Sequence[Result]) -> str:
    """The page with this title's section replaced, or added at the end."""
    section = (
        f"<!-- results: {title} -->\n### {title}\n\n{setting}\n\n{summary(results)}\n"
        f"<details><summary>Every row, worst first</summary>\n\n{details(results)}\n</details>\n<!-- end -->"
    )
    page, found = re.subn(
        rf"<!-- results: {re.escape(title)} -->.*?<!-- end -->", lambda _: section, page, flags=re.DOTALL
    )
    return page if found else f"{page}\n{section}\n"


def publish(title: str, setting: str, results: Sequence[Result]) -> None:
    page = with_section((DOCS / "performance.md").read_text(encoding="utf-8"), title, setting, results)
    (DOCS / "performance.md").write_text(page, encoding="utf-8")
    (DOCS / "performance.svg").write_text(chart(page), encoding="utf-8")
