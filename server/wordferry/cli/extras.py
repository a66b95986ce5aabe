"""Says how to install what a command lacks: all of it, in one command that suits any install."""

import argparse
import shlex
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from wordferry.base.machine import has_gpu
from wordferry.base.sources import MANIFEST, is_firefox, is_llm, is_local, marian_models


def for_export(source: str) -> list[str]:
    """Marian's own files need no PyTorch, and a language model is not exported."""
    is_light = is_firefox(source) or is_llm(source) or marian_models(Path(source))
    return ["cpu"] if is_light else ["cpu", "export"]


def for_models(sources: Iterable[str]) -> list[str]:
    """The extras that run these models. All but a bundle are exported on first use."""
    there = (s for s in sources if not is_local(s) or Path(s).exists())
    others = (source for source in there if not Path(source, MANIFEST).is_file())
    return max(map(for_export, others), key=len, default=["cpu"])


def advice(error: ImportError, args: argparse.Namespace) -> str:
    """Each command gives `args.extras`, a function from its arguments to the extras it needs."""
    extras = [*args.extras(args), *(["plot"] if getattr(args, "plot", None) else [])]
    if "export" in extras:
        extras = [extra for extra in extras if extra not in ("plot", "evaluate")]
    with suppress(PackageNotFoundError):
        distribution("onnxruntime-gpu")  # the CPU's wheel would overwrite it
        extras = ["cuda" if extra == "cpu" else extra for extra in extras]
    # An installer reads the extras from the installed copy, wherever that came from.
    wanted = f'"wordferry[{",".join(extras)}]"' if extras else "wordferry"
    python = shlex.quote(sys.executable)
    by_uv = (distribution("wordferry").read_text("INSTALLER") or "").strip() == "uv"
    install = f"uv pip install --python {python}" if by_uv else f"{python} -m pip install"
    problem = (
        f"This command needs the package {(error.name or '').partition('.')[0]}"
        if isinstance(error, ModuleNotFoundError)
        else f"A package is broken, or of a version that does not suit ({error})"
    )
    gpu = " For an NVIDIA GPU, write cuda in place of cpu." if "cpu" in extras else ""
    return f"{problem}. Run `{install} {wanted}`." + (gpu if has_gpu() else "")
