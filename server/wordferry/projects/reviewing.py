"""What `sync` and `check` share: a project's targets, and what is found in each."""

import os
from collections.abc import Sequence
from pathlib import Path

from wordferry.projects.config import Project, read_project
from wordferry.projects.pairs import Pair, pairs_of
from wordferry.projects.report import DOUBTFUL, Finding, Outcome
from wordferry.projects.targets import LINKING, anchors_in, read_file
from wordferry.text.documents.registry import FORMATS, format_of
from wordferry.text.documents.source import Source

ConfigPath = str | os.PathLike[str] | None

CHANGED = "The source has changed."
EDITED = "The source has changed. A person wrote or edited this file, so it is kept."


class Run:
    def __init__(self, config: ConfigPath, to: str | Sequence[str]) -> None:
        self.project: Project = read_project(config)
        self.pairs = pairs_of(
            self.project, to.replace(" ", "").split(",") if isinstance(to, str) else to
        )
        self.outcome = Outcome(targets=sum(bool(pair.format) for pair in self.pairs))
        pages = {pair.source for pair in self.pairs if pair.format in LINKING}
        self.anchors = anchors_in(read_file(str(page)) for page in pages)

    def name(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.project.root)).as_posix()

    def has_entries(self, pair: Pair, content: bytes) -> bool:
        """Otherwise its target is kept or replaced as a whole."""
        if not pair.format:
            return False
        kind = FORMATS[format_of(Source(pair.source.name, content, self.format(pair)))]
        return kind.catalogue or kind.page

    def format(self, pair: Pair) -> str:
        """Empty where the file's name and root tell."""
        return pair.files.format or "text" * (pair.format == "text")

    def note(self, pair: Pair, state: str, reason: str) -> None:
        """Of a whole file."""
        name, source = self.name(pair.target), self.name(pair.source)
        self.outcome.findings.append(
            Finding(name, "", 0, pair.language, state, None, source, "", reason)
        )

    def note_entry(
        self,
        pair: Pair,
        place: tuple[str, int],
        sides: tuple[str, str],
        state: str,
        warnings: Sequence[tuple[str, str]],
        score: float | None = None,
    ) -> None:
        """`state` holds unless a warning's code says worse."""
        codes = {code for code, _ in warnings}
        if "PLACEHOLDER_BROKEN" in codes:
            state = "broken"
        elif "STALE_TRANSLATION" in codes:
            state = "stale"
        elif (
            "UNTRANSLATED" in codes and sides[0][2:] and not sides[1].strip()
        ):  # an ending may be empty
            state = "missing"
        elif state == "new" and (codes or (score is not None and score < DOUBTFUL)):
            state = "doubtful"
        usual = {"doubtful": "The model is unsure of it.", "new": "It is newly translated."}
        reason = " ".join(message for _, message in warnings) or usual.get(state, "")
        (key, line), score = place, score and round(score, 3)
        where = (self.name(pair.target), key, line, pair.language)
        self.outcome.findings.append(Finding(*where, state, score, *sides, reason))
