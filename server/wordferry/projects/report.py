"""What a run found for a reviewer, and its report as HTML, CSV or JSON."""

import csv
import html
import io
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from wordferry.base.errors import InputError, SetupError
from wordferry.base.files import write_whole
from wordferry.text.tables.formulas import as_text

# From the worst. The first three fail a check.
STATES = ("broken", "missing", "stale", "doubtful", "new", "accepted")
DOUBTFUL = 0.5  # a score below this

_COLUMNS = ("file", "key", "line", "language", "state", "score", "source", "target", "reason")
_STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; margin: 1.5rem; color: #1b1b1b }
table { border-collapse: collapse; width: 100% }
th, td { border-bottom: 1px solid #ccc; padding: .4rem .6rem; }
th, td { text-align: start; vertical-align: top }
th { position: sticky; top: 0; background: #fff }
td { overflow-wrap: anywhere } td[dir] { white-space: pre-wrap; width: 26% }
td:nth-child(-n+2) { white-space: nowrap } td:nth-child(3) { width: 20% } small { color: #555 }
.broken, .missing, .stale { background: #fde8e8 } .doubtful { background: #fff6dc }
"""


@dataclass(frozen=True, slots=True)
class Finding:
    """One entry of a catalogue, or one paragraph of a page."""

    file: str  # the target, from the project's folder
    key: str
    line: int  # in the source; 0 if it has none
    language: str
    state: str
    score: float | None  # from 0 to 1, if this run translated it
    source: str
    target: str
    reason: str

    @property
    def fails(self) -> bool:
        return self.state in STATES[:3]


@dataclass(slots=True)
class Outcome:
    findings: list[Finding] = field(default_factory=list)  # the worst first
    written: list[Path] = field(default_factory=list)
    errors: list[tuple[str, Exception]] = field(default_factory=list)  # each with its place
    targets: int = 0

    @property
    def ok(self) -> bool:
        return not (self.errors or any(finding.fails for finding in self.findings))

    def sort(self) -> None:
        self.findings.sort(key=lambda f: (STATES.index(f.state), f.score or 0, f.file, f.line))

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """The file's ending picks the format."""
        findings = [each for each in self.findings if each.state != "accepted"]
        try:
            write_whole(Path(path), _WRITERS[report_format(path)](findings).encode())
        except OSError as error:
            raise SetupError(f"Cannot write {path}: {error.strerror}.") from None


def report_format(path: str | os.PathLike[str]) -> str:
    if (suffix := Path(path).suffix.lower()) not in _WRITERS:
        raise InputError(f"A report's name ends in .html, .csv or .json, unlike {path}.")
    return suffix


def _json(findings: Sequence[Finding]) -> str:
    return json.dumps([*map(asdict, findings)], ensure_ascii=False, indent=1) + "\n"


def _csv(findings: Sequence[Finding]) -> str:
    """With a mark for Excel, and an apostrophe before what it would take for a formula."""
    writer = csv.writer(out := io.StringIO())
    writer.writerow(_COLUMNS)
    for cells in (asdict(finding).values() for finding in findings):
        writer.writerow(as_text(c) if isinstance(c, str) else c for c in cells)
    return "\ufeff" + out.getvalue()


def _html(findings: Sequence[Finding]) -> str:
    states = [finding.state for finding in findings]
    counts = ", ".join(f"{states.count(state):,} {state}" for state in STATES if state in states)
    names = ("State", "Score", "File and key", "Source", "Translation", "Reason")
    return f"""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width">
<title>Translations to review</title>
<style>{_STYLE}</style>
<h1>Translations to review</h1>
<p>{counts or "Nothing is new or doubtful"}.</p>
<table>
<thead><tr>{"".join(f"<th>{name}</th>" for name in names)}</tr></thead>
<tbody>
{"".join(map(_row, findings))}</tbody>
</table>
</html>
"""


def _row(finding: Finding) -> str:
    own = {name: html.escape(str(value)) for name, value in asdict(finding).items()}
    own["score"] = "" if finding.score is None else f"{finding.score:.2f}"
    own["line"] = f" (source line {finding.line})" * bool(finding.line)
    return (
        '<tr class="{state}"><td>{state}</td><td>{score}</td>'
        "<td>{file}<br><small>{key}{line}</small></td>"
        '<td dir="auto" lang="">{source}</td><td dir="auto" lang="{language}">{target}</td>'
        "<td>{reason}</td></tr>\n"
    ).format_map(own)


_WRITERS = {".html": _html, ".htm": _html, ".csv": _csv, ".json": _json}
