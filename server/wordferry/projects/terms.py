"""The terms of a glossary's file, whose columns depend on the two languages."""

from dataclasses import dataclass

from wordferry.text.tables.glossary import GlossaryFile
from wordferry_client import TranslateOptions
from wordferry_client._methods import Methods


@dataclass(frozen=True, slots=True)
class Terms:
    file: GlossaryFile | None
    client: Methods
    source: str | None
    model: str | None

    def options(self, target: str, sample: str) -> TranslateOptions:
        """`sample` is the start of the text, for a source language that must be detected."""
        if not self.file:
            return {}
        source = self.source
        if not source or source == "auto":  # only the server knows which it will read
            routed = self.client.translate("", to=target, source_language=source, model=self.model)
            source = routed.source_language or self.client.detect(sample).language or "und"
        return {"glossary": self.file.terms(source, target)}
