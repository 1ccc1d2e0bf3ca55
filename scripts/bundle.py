"""Gives a freshly linked libopkiln private copies of its fetched dependencies, in the folder opkiln/ beside it.

The dynamic linker binds a symbol, or a library's name, to the first that the process has loaded. Two versions of
protobuf or ONNX then run each other's code and crash, so the copies get file and symbol names of their own.
"""

from __future__ import annotations

import argparse
import json
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

# Every manylinux system has these, and a process can hold only one of each.
SYSTEM_LIBRARY = re.compile(r"ld-linux|lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+|z)\.so")
# An application shares wgpu-native with opkiln, and the front ends share fmt, whose names carry its version.
PUBLIC_LIBRARY = re.compile(r"lib(wgpu|fmt)")
# The standard library's templates, which these libraries also export, keep their names.
PRIVATE_SYMBOL = re.compile(r"absl|google|hwy|onnx|protobuf|upb|utf8_range", re.IGNORECASE)
HEADER_ONLY_PACKAGES = {"cli11", "dlpack", "nlohmann_json", "webgpu-headers"}


def output_of(*command: str | Path) -> list[str]:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()


def private_name(name: str) -> str:
    return name if PUBLIC_LIBRARY.match(name) else f"libopkiln_{name.removeprefix('lib')}"


@dataclass
class Bundler:
    packages: Path
    wgpu: Path
    nm: Path

    def patchelf(self, *arguments: str | Path) -> list[str]:
        return output_of(self.packages / "bin" / "patchelf", *arguments)

    def needed(self, file: Path) -> list[str]:
        return [name for name in self.patchelf("--print-needed", file) if not SYSTEM_LIBRARY.match(name)]

    def dependencies(self, library: Path) -> dict[str, Path]:
        """The files of all that the library loads, by the names that it loads them under."""
        found: dict[str, Path] = {}
        pending = self.needed(library)
        while pending:
            name = pending.pop()
            if name not in found:
                found[name] = self.wgpu if name.startswith("libwgpu") else self.packages / "lib" / name
                pending += self.needed(found[name])
        return found

    def private_symbols(self, file: Path) -> set[str]:
        lines = output_of(self.nm, "--dynamic", "--defined-only", "--format=posix", file)
        return {symbol for symbol in (re.split("[ @]", line)[0] for line in lines) if PRIVATE_SYMBOL.search(symbol)}

    def redirect(self, file: Path, renamed_symbols: Path, search_path: str) -> None:
        self.patchelf("--rename-dynamic-symbols", renamed_symbols, file)
        names = [word for name in self.needed(file) for word in ("--replace-needed", name, private_name(name))]
        if names:
            self.patchelf(*names, file)
        self.patchelf("--force-rpath", "--set-rpath", search_path, file)

    def copy_libraries(self, files: dict[str, Path], folder: Path, renamed_symbols: Path) -> None:
        private = [file for name, file in files.items() if private_name(name) != name]
        symbols = sorted(set().union(*map(self.private_symbols, private)))
        # A suffix after a dot still demangles.
        renamed_symbols.write_text("".join(f"{symbol} {symbol}.opkiln\n" for symbol in symbols))
        for name, file in files.items():
            copy = Path(shutil.copyfile(file, folder / private_name(name)))
            copy.chmod(0o755)
            self.patchelf("--set-soname", copy.name, copy)
            self.redirect(copy, renamed_symbols, "$ORIGIN")

    def copy_licenses(self, files: dict[str, Path], folder: Path) -> None:
        paths = {f"lib/{name}" for name in files}
        shutil.rmtree(folder, ignore_errors=True)
        for path in (self.packages / "conda-meta").glob("*.json"):
            record = json.loads(path.read_text(encoding="utf-8"))
            if record["name"] in HEADER_ONLY_PACKAGES or paths.intersection(record["files"]):
                shutil.copytree(self.packages / "licenses" / record["name"], folder / record["name"])

    def bundle(self, library: Path, licenses: Path) -> None:
        folder = library.with_name("opkiln")
        stamp, renamed_symbols = folder / ".sources", folder / ".symbols"
        files = self.dependencies(library)
        sources = "\n".join(f"{file} {file.stat().st_mtime_ns}" for file in [Path(__file__), *files.values()])
        if not stamp.exists() or stamp.read_text() != sources:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            self.copy_libraries(files, folder, renamed_symbols)
            self.copy_licenses(files, licenses)
            stamp.write_text(sources)
        self.redirect(library, renamed_symbols, "$ORIGIN/opkiln")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("--packages", type=Path, required=True, help="the folder that provision.py filled")
    parser.add_argument("--wgpu", type=Path, required=True, help="the wgpu-native that the library was linked with")
    parser.add_argument("--nm", type=Path, required=True)
    parser.add_argument("--licenses", type=Path, required=True, help="a folder to fill with the licences")
    options = parser.parse_args()
    Bundler(options.packages, options.wgpu, options.nm).bundle(options.library, options.licenses)
