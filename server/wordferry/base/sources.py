"""Where a model comes from: a folder, or a name whose bundle is kept in the cache."""

import os
from pathlib import Path

from platformdirs.unix import Unix

from wordferry.base.errors import CheckpointError

FIREFOX = "firefox"  # all of Mozilla's models; one pair's is firefox:en-pt
LLM = "llm:"  # before the name of a language model on another server
MANIFEST = "manifest.json"  # in a bundle
WEIGHTS = "weights.safetensors"  # in a trained bundle
CHECKPOINT = "checkpoint.safetensors"  # in a training's folder

_ORIGINAL = "Give the checkpoint that it was converted from"
_FOREIGN = {  # by the names of their files
    "*vocabulary.[jt][sx][ot]*": f"a CTranslate2 model. {_ORIGINAL}",
    "*.gguf": f"GGUF. {_ORIGINAL}",
    "*_model*.onnx": f"ONNX from another exporter. {_ORIGINAL}",
    "*.argosmodel": "an Argos package, which holds a CTranslate2 model. Try `firefox`, or OPUS-MT",
    "model/*vocabulary.*": "an Argos package. Try `firefox`, or OPUS-MT",
    "*.zip": "an archive. Unpack it, and give the folder",
    "*.tar.gz": "an archive. Unpack it, and give the folder",
}


def is_firefox(source: str) -> bool:
    """A folder of that name is given as ./firefox."""
    return source.partition(":")[0] == FIREFOX


def is_llm(source: str) -> bool:
    return source.startswith(LLM)


def is_local(source: str) -> bool:
    """Whether it exists here, or is spelled as only a path can be."""
    spelled = source.startswith((".", "/", "~")) or source.count("/") > 1
    return not (is_firefox(source) or is_llm(source)) and (spelled or Path(source).exists())


def cache_folder() -> Path:
    """For exported models and compiled operators. It is under ~/.cache on every system."""
    return Path(os.environ.get("WORDFERRY_CACHE") or Unix("wordferry").user_cache_dir)


def trained_weights(source: str) -> Path | None:
    """What `wordferry train` wrote, if `source` is such a file or a folder that has one."""
    path = Path(source)
    named = [path] if path.suffix == ".safetensors" else []
    return next((p for p in (*named, path / CHECKPOINT, path / WEIGHTS) if p.is_file()), None)


def marian_models(folder: Path) -> list[Path]:
    """The files that may be a model in one of Marian's own formats."""
    if (folder / "config.json").exists():
        return []
    found = (p for end in ("npz", "bin", "npz.gz", "bin.gz") for p in folder.glob(f"*.{end}"))
    others = ("lex.", "qualityModel.", "pytorch_model", "training_args", ".")
    return [p for p in found if not p.name.startswith(others) and ".optimizer." not in p.name]


def is_checkpoint(path: Path) -> bool:
    """Whether it looks like something to export. Raises for a known format that we cannot read."""
    readable = any(path.glob("*.safetensors")) or any(path.glob("pytorch_model*"))
    if not (readable or (marian_models(path) and not (path / "model.bin").exists())):
        for pattern, what in _FOREIGN.items():
            if any(path.glob(pattern)) if path.is_dir() else path.is_file() and path.match(pattern):
                raise CheckpointError(f"Wordferry cannot read {path}: it is {what}.")
    return bool(
        (path / "config.json").is_file() or marian_models(path) or trained_weights(str(path))
    )
