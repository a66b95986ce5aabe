"""Reviews one file run after run, with a translator that turns each cat into the run's word."""

from dataclasses import dataclass, field

from support.shapes import swap_words
from wordferry.service.files import Job
from wordferry.text.documents.source import Revision, Source


@dataclass
class Runs:
    name: str
    target: str = ""
    language: str = "de"
    record: str = ""
    site: str = ""
    entries: list = field(default_factory=list)

    def run(self, source=None, word="Hund", **asked):
        """With no source, the target is filled in place."""
        previous = self.target.encode()
        given = Source(
            self.name,
            previous if source is None else source.encode(),
            previous=previous,
            record=self.record,
            revision=Revision(**asked, review=True),
            language="en",
            site=self.site,
        )
        content, self.record, warnings = swap_words(job := Job(given, self.language), word)
        self.target, self.entries = content.decode(), job.entries(warnings)
        return self.target

    def edit(self, old, new):
        assert old in self.target
        self.target = self.target.replace(old, new)

    @property
    def warned(self):
        return [(w.code.name, entry.key) for entry in self.entries for w in entry.warnings]

    @property
    def codes(self):
        return [code for code, _ in self.warned]
