"""The files of a Hugging Face checkpoint, from a local folder or from the Hub."""

import json
import re
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
import yaml
from safetensors.torch import load_file

from wordferry.base.errors import CheckpointError
from wordferry.base.manifest import Origin
from wordferry.base.sources import is_local

_CONFIG = "config.json"
_WEIGHT_FILES = ["model.safetensors", "pytorch_model.bin"]  # best first


class Folder:
    """Downloads each file when it is first asked for, and never runs a checkpoint's code."""

    def __init__(self, source: str, revision: str | None = None) -> None:
        self.source = source
        self._revision = revision
        self._parsed: dict[str, dict[str, Any]] = {}
        self._local = Path(source).is_dir()
        if self._local and revision:
            raise CheckpointError(f"--revision is for models on the Hub; {source} is a folder.")
        if self._local:
            self._path = Path(source)
        elif Path(source).exists():
            raise CheckpointError(f"{source} is a file. Give the folder that holds config.json.")
        elif is_local(source):
            raise CheckpointError(f"The checkpoint folder {source} does not exist.")
        else:
            config = self._download(_CONFIG)
            assert config
            self._path = config.parent
            self._revision = self._path.name  # the commit, so that the weights match the config

    @property
    def name(self) -> str:
        return self._path.resolve().name if self._local else self.source

    def origin(self) -> Origin:
        return Origin(self.name, self._revision or "", self._license())

    def has(self, name: str) -> bool:
        return (self._path / name).is_file() or bool(not self._local and self._download(name))

    def read(self, name: str) -> bytes:
        if not self.has(name):
            raise self.unreadable(f"{name} cannot be opened (it is missing)")
        try:
            return (self._path / name).read_bytes()
        except OSError as error:
            raise self.unreadable(f"{name} cannot be opened ({error.strerror})") from None

    def json(self, name: str) -> dict[str, Any]:
        if name in self._parsed:
            return self._parsed[name]
        try:
            content = json.loads(self.read(name))
        except ValueError as error:
            raise self.unreadable(f"{name} is not valid JSON ({error})") from None
        if not isinstance(content, dict):
            raise self.unreadable(f"{name} does not hold a JSON object")
        self._parsed[name] = content
        return content

    def optional_json(self, name: str) -> dict[str, Any]:
        return self.json(name) if self.has(name) else {}

    def tensors(self) -> dict[str, torch.Tensor]:
        for name in _WEIGHT_FILES:
            index = f"{name}.index.json"
            if self.has(name) or self.has(index):
                shards = [name] if self.has(name) else self.json(index)["weight_map"].values()
                return {k: v for shard in set(shards) for k, v in self._shard(shard).items()}
        raise self.unreadable(f"it has neither {' nor '.join(_WEIGHT_FILES)}")

    def unreadable(self, problem: str) -> CheckpointError:
        return CheckpointError(f"Cannot import {self.source}: {problem}.")

    def _shard(self, name: str) -> dict[str, torch.Tensor]:
        if not self.has(name):
            raise self.unreadable(f"{name} is missing")
        try:
            if name.endswith(".safetensors"):
                return load_file(self._path / name)
            return dict(torch.load(self._path / name, map_location="cpu", weights_only=True))
        except Exception as error:  # each format has errors of its own
            kind = type(error).__name__
            raise self.unreadable(
                f"{name} is damaged or holds more than tensors ({kind})"
            ) from None

    def _download(self, name: str) -> Path | None:
        """None if there is no such file. It needs no listing, which a mirror may not serve."""
        try:
            path = huggingface_hub.hf_hub_download(self.source, name, revision=self._revision)
        except Exception as error:  # the Hub's, the HTTP client's and the file system's
            status = getattr(getattr(error.__cause__ or error, "response", None), "status_code", 0)
            offline = huggingface_hub.constants.HF_HUB_OFFLINE
            if name != _CONFIG and (status == HTTPStatus.NOT_FOUND or offline):
                return None
            cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
            raise CheckpointError(
                f"{self.source} is not a folder, and fetching it from the Hugging Face Hub failed: "
                f"{cause}. Check the name, the network and, for a private model, HF_TOKEN."
            ) from None
        return Path(str(path))

    def _license(self) -> str:
        card = (
            self.read("README.md").decode("utf-8-sig", "replace") if self.has("README.md") else ""
        )
        if header := re.match(r"\s*---\s*\n(.*?)\n---", card, re.DOTALL):
            with suppress(yaml.YAMLError, AttributeError):
                stated = yaml.safe_load(header[1]).get("license") or ""
                return ", ".join(map(str, stated)) if isinstance(stated, list) else str(stated)
        return ""
