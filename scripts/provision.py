"""Installs the packages of dependencies.ini into a folder. Needs only Python and pip: no conda client."""

from __future__ import annotations

import argparse
import asyncio
import configparser
import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path


def requirements(groups: Sequence[str], source: str) -> list[str]:
    """The groups' packages from one source. `name; linux` applies to that platform only."""
    config = configparser.ConfigParser()
    config.read(Path(__file__).with_name("dependencies.ini"), encoding="utf-8")
    lines = (line.partition(";") for group in groups for line in config.get(group, source, fallback="").splitlines())
    return [spec.strip() for spec, _, platform in lines if spec and sys.platform.startswith(platform.strip())]


def pip_install(python: Path, arguments: Sequence[str]) -> None:
    command = [str(python), "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"pip could not install {' '.join(arguments)}:\n{done.stdout}")


async def conda_install(specs: Sequence[str], prefix: Path) -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=sys.stderr.isatty())


def keep_licenses(prefix: Path) -> None:
    """Copies each package's licences to licenses/NAME, since they are otherwise only in the download cache."""
    for path in (prefix / "conda-meta").glob("*.json"):
        record = json.loads(path.read_text(encoding="utf-8"))
        source = Path(record["extracted_package_dir"], "info", "licenses")
        if source.is_dir():
            shutil.copytree(source, prefix / "licenses" / record["name"], dirs_exist_ok=True)


def provision(prefix: Path, groups: Sequence[str]) -> None:
    """Makes `prefix` hold the groups' packages. Returns at once if it already does, even among others."""
    conda, pypi = requirements(groups, "conda"), requirements(groups, "pypi")
    stamp, wanted = prefix / "opkiln-packages.txt", [str(prefix), *conda, *pypi]
    if stamp.exists() and set(stamp.read_text(encoding="utf-8").splitlines()).issuperset(wanted):
        return
    print(f"opkiln: installing {' and '.join(groups)} packages into {prefix}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as installer:
        # A wheel's isolated build has no pip, and gets the installer from pyproject.toml.
        if importlib.util.find_spec("pip") is not None or importlib.util.find_spec("rattler") is None:
            pip_install(Path(sys.executable), ["--target", installer, *requirements(["installer"], "pypi")])
            sys.path.insert(0, installer)
        asyncio.run(conda_install(conda, prefix))
    keep_licenses(prefix)
    if pypi:
        pip_install(prefix / "bin" / "python", pypi)
    stamp.write_text("\n".join(wanted), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="the folder to install into")
    parser.add_argument("groups", nargs="+", help="sections of dependencies.ini")
    options = parser.parse_args()
    provision(options.prefix.resolve(), options.groups)
