"""Makes a virtual environment with just what a requirement needs, in seconds.

uv resolves and installs, from where pip would. A package that the running environment has in the
same version is linked from there, already compiled.
"""

import ast
import os
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from support.processes import output

_SOURCES = ("index-url", "extra-index-url", "find-links", "constraint")


class Environment:
    def __init__(self, folder):
        output(sys.executable, "-m", "venv", "--without-pip", folder)
        self.folder, self.python = folder, folder / "bin/python"
        self.command = [folder / "bin/wordferry"]

    def pins(self, requirement, *flags):
        (wanted := self.folder / "wanted.txt").write_text(requirement)
        return self._uv("compile", "--no-header", "--no-annotate", wanted, *flags).splitlines()

    def install(self, requirement, *flags):
        self.borrow(*self.pins(requirement, *flags))
        self._uv("install", requirement, *flags)

    def borrow(self, *pins):
        paths = sysconfig.get_paths(vars={"base": self.folder, "platbase": self.folder})
        for name, _, version in (pin.partition("==") for pin in pins if "==" in pin):
            with suppress(metadata.PackageNotFoundError, FileExistsError):
                if (own := metadata.distribution(name)).version == version:
                    _link(own, Path(paths["purelib"]))

    @property
    def versions(self):
        return output(sys.executable, "-m", "uv", "pip", "freeze", "--python", self.python).split()

    def _uv(self, action, *arguments):
        flags = ["--quiet", "--python", self.python, "--cache-dir", self.folder / "cache"]
        return output(sys.executable, "-m", "uv", "pip", action, *flags, *_sources(), *arguments)


def _link(distribution, packages):
    source = Path(distribution.locate_file(""))
    folders = {file.parent for file in distribution.files if file.parts[0] != ".."}
    for folder in folders:
        (packages / folder).mkdir(parents=True, exist_ok=True)
    for file in distribution.files:
        if file.parent in folders:
            os.symlink(f"{source}/{file}", f"{packages}/{file}")  # noqa: PTH211


@cache
def _sources():
    flags = ["--index-strategy", "unsafe-best-match"]  # as pip does
    for line in output(sys.executable, "-m", "pip", "config", "list").splitlines():
        key, _, value = line.partition("=")
        if (name := key.partition(".")[2]) in _SOURCES:
            flags += [f"--{name}={each}" for each in ast.literal_eval(value).split()]
    return flags
