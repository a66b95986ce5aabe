"""Tells whether a project's targets are up to date, with no model and no network."""

from collections.abc import Sequence

from wordferry.base.errors import InputError
from wordferry.base.outputs import Output
from wordferry.base.results import EntryState
from wordferry.projects.pairs import Pair
from wordferry.projects.report import Outcome
from wordferry.projects.reviewing import CHANGED, EDITED, ConfigPath, Run
from wordferry.projects.targets import digest_of, read_file, site_of
from wordferry.service.files import Job
from wordferry.text.documents.source import Revision, Source

_DUE = {
    EntryState.ADDED: ("missing", "The target lacks it."),
    EntryState.REPLACED: ("stale", CHANGED),
}


def check(config: ConfigPath = None, *, to: str | Sequence[str] = ()) -> Outcome:
    """Does what `wordferry sync --check` does. It writes nothing."""
    run = Run(config, to)
    for pair in run.pairs:
        try:
            _check(run, pair)
        except InputError as error:
            run.outcome.errors.append((run.name(pair.target), error))
    run.outcome.sort()
    return run.outcome


def _check(run: Run, pair: Pair) -> None:
    if not pair.target.exists():
        return run.note(pair, "missing", "The file is not there.")
    if not pair.format:
        return None
    content, output = read_file(str(pair.source)), Output(pair.target)
    if not run.has_entries(pair, content):
        if output.marks.get("source", digest_of(content)) != digest_of(content):
            run.note(pair, "stale", CHANGED if output.replaceable else EDITED)
        return None
    earlier = (read_file(str(pair.target)), output.record, run.anchors)
    asked = Revision(pair.files.exclude, review=True)
    named = (run.name(pair.source), content, run.format(pair), "")
    source = Source(*named, *earlier, asked, run.project.source, site_of(pair.target))
    job = Job(source, pair.language)
    for entry in job.entries(job.write()[2]):
        warnings = [(each.code.name, each.message) for each in entry.warnings]
        state, reason = _DUE.get(entry.state, ("doubtful", ""))
        sides = entry.source, entry.target * (not reason)
        run.note_entry(
            pair, (entry.key, entry.line), sides, state, [("", reason)] if reason else warnings
        )
    return None
