"""Keeps a command from losing its input, or failing obscurely, through its files and streams."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from wordferry.base.errors import InputError
from wordferry.base.files import identity
from wordferry.text.reading import STANDARD_INPUT


class Read(argparse.Action):
    """A flag that names a file to read. It refuses a second, where argparse drops the first."""

    def __call__(self, _: Any, args: argparse.Namespace, path: Any, flag: Any = None) -> None:
        self._store(args, path)
        args.files_read = [*getattr(args, "files_read", ()), path]

    def _store(self, args: argparse.Namespace, path: str) -> None:
        if getattr(args, self.dest) not in (self.default, path):
            raise argparse.ArgumentError(self, "takes one file; join several into one first")
        setattr(args, self.dest, path)


class ReadEach(Read):
    """The same, for a flag that may be repeated."""

    def _store(self, args: argparse.Namespace, path: str) -> None:
        setattr(args, self.dest, [*(getattr(args, self.dest) or ()), path])


def check_files(args: argparse.Namespace) -> None:
    """Refuses to write a file that the command reads, or to write one file in two ways."""
    paths = [path for path in getattr(args, "files_read", ()) if path != STANDARD_INPUT]
    taken = {identity(0): "standard input"} if hasattr(args, "input") else {}
    taken |= {identity(Path(path)): f"the input {path}" for path in paths}
    taken.pop(None, None)
    for descriptor, name in ((1, "Standard output"), (2, "Standard error")):
        if clash := taken.get(identity(descriptor)):
            raise InputError(f"{name} is the same file as {clash}. Write to another file.")
    taken[identity(1)] = "standard output"
    for flag in ("output", "plot"):
        if isinstance(path := getattr(args, flag, None), Path) and (file := identity(path)):
            if file in taken:
                raise InputError(f"--{flag} would overwrite {taken[file]}. Name another file.")
            taken[file] = f"--{flag} {path}"
    if getattr(args, "plot", None):
        from wordferry.report.plots.output import check_path

        check_path(args.plot)


def fill_closed_streams() -> None:
    """Gives each closed standard stream a descriptor, which the next file opened would else take.

    Input and output are opened the wrong way round, so that using one is an error to report.
    """
    for name, flags, mode in (
        ("stdin", os.O_WRONLY, "r"),
        ("stdout", os.O_RDONLY, "w"),
        ("stderr", os.O_WRONLY, "w"),
    ):
        if getattr(sys, name) is None:
            os.set_inheritable(descriptor := os.open(os.devnull, flags), True)
            setattr(sys, name, os.fdopen(descriptor, mode, errors="backslashreplace"))
