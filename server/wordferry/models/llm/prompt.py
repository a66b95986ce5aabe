"""Reads a prompt file, and words a question with it. docs/llm.md has the file's format."""

import hashlib
import json
import re
import tomllib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from wordferry.base.errors import InputError, quoted
from wordferry.base.languages import closest, english_name, normalize
from wordferry.models.llm.messages import Question
from wordferry.text.reading import read_lines

_FOLDER, _GENERAL = Path(__file__).with_name("prompts"), "general"
_SPARE_TOKENS, _TOKENS_A_BYTE = 48, 3  # some scripts take several tokens for a letter
_AMPLE_TOKENS = 1024  # past which the allowance grows slowly, so that it fits a model's context
# What a server would read as the end of a turn, in any model's spelling.
_CONTROL = re.compile(r"(?i)(?<=<)(?=[|｜]|/?(?:s|think|[be]os|\w+_of_\w+)>)|(?<=\[)(?=/?INST\])")


@dataclass(frozen=True, slots=True)
class Brief:
    """All that a model may be told of one sentence."""

    text: str
    source_tag: str
    target_tag: str
    terms: Sequence[tuple[str, str]] = ()
    examples: Sequence[tuple[str, str]] = ()  # from a memory, the nearest last
    samples: Sequence[tuple[str, str]] = ()  # other sentences of the call, by another model
    before: str = ""
    background: str = ""
    key: str = ""
    comment: str = ""
    formality: str = ""  # "formal" or "informal"
    retry: bool = False


_PAIRS = [("a", "b")]
_TRIALS = (  # of a template, so that a mistake in it shows at the start
    Brief("a", "en", "de"),
    Brief("a", "en", "de", _PAIRS, _PAIRS, _PAIRS, "a", "a", "a", "a", "formal", True),
)


class _File(msgspec.Struct, forbid_unknown_fields=True):
    user: str
    system: str = ""
    chat: bool = True
    turns: bool = False
    models: str = ""
    languages: str = ""
    varieties: bool = True
    names: dict[str, str] = {}
    options: dict[str, Any] = {}
    extensions: dict[str, Any] = {}


class Prompt:
    def __init__(self, path: Path) -> None:
        from jinja2 import StrictUndefined, TemplateError, meta
        from jinja2.sandbox import SandboxedEnvironment

        self._file = file = _read(path)
        self.name, self.varieties = path.stem, file.varieties
        self.digest = hashlib.sha256(msgspec.json.encode(file)).hexdigest()
        listed = (file.languages or _read(_FOLDER / f"{_GENERAL}.toml").languages).split()
        self.languages = [tag for tag in map(normalize, listed) if tag]
        if len(self.languages) < len(listed):
            raise InputError(f"The prompt {path} has a language that is not a BCP 47 tag.")
        jinja = SandboxedEnvironment(trim_blocks=True, undefined=StrictUndefined)
        try:
            self._system, self._user = map(jinja.from_string, (file.system, file.user))
            self._used = meta.find_undeclared_variables(jinja.parse(file.system + file.user))
            for brief in _TRIALS:
                self.question(brief)
        except (TemplateError, TypeError) as error:
            raise InputError(f"The prompt {path} has a broken template: {error}.") from None
        if "text" not in self._used:
            raise InputError(f"The prompt {path} has no {{{{ text }}}}.")

    @classmethod
    def choose(cls, model: str, wanted: str) -> "Prompt":
        """A file, a shipped one by its name, or by default the one for this model."""
        shipped = {path.stem: path for path in sorted(_FOLDER.glob("*.toml"))}
        if wanted and wanted not in shipped and not Path(wanted).is_file():
            raise InputError(
                f"--llm-prompt is {quoted(wanted)}, not a file or one of {', '.join(shipped)}."
            )
        if wanted:
            return cls(shipped.get(wanted) or Path(wanted))
        patterns = {path: _read(path).models for path in shipped.values()}
        fitting = (path for path, own in patterns.items() if own and re.search(own, model, re.I))
        return cls(next(fitting, shipped[_GENERAL]))

    @property
    def follows_formality(self) -> bool:
        return "formality" in self._used

    @property
    def shows_examples(self) -> bool:
        return self._file.turns or "examples" in self._used

    def question(self, brief: Brief) -> Question:
        file, own = self._file, self._values(brief)
        system, user = self._system.render(own).strip(), self._user.render(own).strip(" ")
        size = len(brief.text.encode())
        longest = _SPARE_TOKENS + min(_TOKENS_A_BYTE * size, _AMPLE_TOKENS + size)
        if not file.chat:
            return Question(file.options | {"prompt": user}, file.extensions, longest)
        turns = [("system", system)] if system else []
        bare = Brief("", brief.source_tag, brief.target_tag)
        for source, target in (*brief.samples, *brief.examples) if file.turns else ():
            asked = self._user.render(self._values(replace(bare, text=source)))
            turns += [("user", asked.strip()), ("assistant", _defused(target))]
        messages = [{"role": role, "content": text} for role, text in turns]
        messages.append({"role": "user", "content": user.strip()})
        return Question(file.options | {"messages": messages}, file.extensions, longest)

    def language_name(self, tag: str) -> str:
        names = self._file.names
        own = tag if tag in names or self.varieties else closest(tag, self.languages) or tag
        return names.get(own) or english_name(own, spoken=True)

    def _values(self, brief: Brief) -> dict[str, Any]:
        source, target = map(self.language_name, (brief.source_tag, brief.target_tag))
        values = {name: _defused(value) for name, value in asdict(brief).items()}
        return values | {"source": source, "target": target}


def _defused(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [*map(_defused, value)]
    return _CONTROL.sub(" ", value) if isinstance(value, str) else value


def is_control(text: str) -> bool:
    return bool(_CONTROL.search(text))


def _read(path: Path) -> _File:
    try:
        fields = tomllib.loads("\n".join(read_lines(str(path.absolute()))))
        return msgspec.json.decode(json.dumps(fields), type=_File)  # its options are sent as JSON
    except (tomllib.TOMLDecodeError, msgspec.DecodeError, TypeError) as error:
        raise InputError(f"The prompt {path} cannot be read: {error}.") from None
